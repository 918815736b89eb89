package bigquery

import (
	"fmt"
	"regexp"
	"strings"
)

// tableID names a table.
type tableID struct {
	Project, Dataset, Table string
}

func (id tableID) String() string { return id.Project + "." + id.Dataset + "." + id.Table }

// path is the table's name in the Storage API.
func (id tableID) path() string {
	return "projects/" + id.Project + "/datasets/" + id.Dataset + "/tables/" + id.Table
}

func (id tableID) defaultStream() string { return id.path() + "/streams/_default" }

// tableOfStream reads projects/P/datasets/D/tables/T[$day]/streams/S.
func tableOfStream(stream string) (tableID, error) {
	path := strings.Split(stream, "/")
	if len(path) < 6 {
		return tableID{}, fmt.Errorf("write stream %q names no table", stream)
	}
	table, _, _ := strings.Cut(path[5], "$")
	return tableID{Project: path[1], Dataset: path[3], Table: table}, nil
}

// The client library leaves "/" and "?" as they are in a URL, so these rules
// also keep a name from being read as anything else.
var (
	projectName = regexp.MustCompile(`^\w[\w.:-]*$`)
	datasetName = regexp.MustCompile(`^\w+$`)
	tableName   = regexp.MustCompile(`^[\pL\pM\pN\p{Pc}\p{Pd}\p{Zs}]+$`)
)

const maxTableNameBytes = 1024

func checkProject(name string) error {
	return forbid(!projectName.MatchString(name), "a project's ID has only letters, digits and the signs - _ . :")
}

func checkDataset(name string) error {
	return forbid(!datasetName.MatchString(name), "a dataset's name has only letters, digits and _")
}

func checkTableName(name string) error {
	if len(name) > maxTableNameBytes || !tableName.MatchString(name) {
		return fmt.Errorf("%q cannot name a table, which takes up to 1024 bytes of letters, digits, spaces, - and _", name)
	}
	return nil
}
