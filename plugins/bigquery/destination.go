package bigquery

import (
	"fmt"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

// destinationPolicy is the policy for the user's tables.
func (c *config) destinationPolicy() tablePolicy {
	return tablePolicy{
		options: c.rowOptions(), create: c.createTables, evolution: c.evolution, growsInferred: !c.choseEvolution.Add, describe: c.describeDestination,
	}
}

func (c *config) describeDestination(shape *shape, columns bq.Schema) (*bq.TableMetadata, error) {
	meta := &bq.TableMetadata{Schema: columns, Description: shape.description}
	if c.partitioning != unpartitioned {
		meta.TimePartitioning = &bq.TimePartitioning{Type: bq.TimePartitioningType(c.partitioning), Expiration: c.partitionExpiry}
		if c.partitionColumn != "" {
			column, err := c.findColumn(columns, "timestampPartitionFieldName", c.partitionColumn)
			if err != nil {
				return nil, err
			}
			meta.TimePartitioning.Field = column
		}
	}
	if len(c.clusterColumns) > 0 {
		meta.Clustering = new(bq.Clustering)
	}
	for _, name := range c.clusterColumns {
		column, err := c.findColumn(columns, "clusteringPartitionFieldNames", name)
		if err != nil {
			return nil, err
		}
		meta.Clustering.Fields = append(meta.Clustering.Fields, column)
	}
	return meta, nil
}

func (c *config) findColumn(columns bq.Schema, key, name string) (string, error) {
	if column := row.Find(columns, c.rows.ColumnName(name)); column != nil {
		return column.Name, nil
	}
	return "", fmt.Errorf("%s names %q, which is not a top-level field of the record", key, name)
}
