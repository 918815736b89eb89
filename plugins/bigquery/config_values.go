package bigquery

import (
	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

func (c *config) defineValues(def *connect.ConfigDef) {
	def.Group("Values")
	modes := []row.DecimalMode{row.DecimalExact, row.DecimalRecord, row.DecimalFloat, row.DecimalNumeric, row.DecimalBigNumeric, row.DecimalString}
	connect.Enum(def, &c.rows.Decimal, "decimalHandlingMode",
		"The type of a new column for a Decimal. EXACT is the first of NUMERIC, BIGNUMERIC and STRING that can hold it.", modes...).
		Default(string(row.DecimalExact))
	connect.Enum(def, &c.rows.VariableDecimal, "variableScaleDecimalHandlingMode",
		"The type of a new column for Debezium's VariableScaleDecimal. EXACT is BIGNUMERIC.", modes...).Default(string(row.DecimalExact))
	def.Bool(&c.legacyVariableDecimal, "convertDebeziumVariableScaleDecimal",
		"Deprecated. Turns a variableScaleDecimalHandlingMode of EXACT or RECORD into NUMERIC.").Default("false")
	def.Bool(&c.rows.RoundDecimals, "allowDecimalRounding",
		"Whether BigQuery may round a number to the scale of a column such as NUMERIC(10, 2), and within a JSON column.").Default("false")
	def.Bool(&c.rows.ReplaceSpecialFloats, "convertDoubleSpecialValues",
		"Whether +Infinity becomes the largest number, and -Infinity and NaN the smallest positive one.").Default("false")

	def.Bool(&c.rows.DebeziumTimestampAsInteger, "convertDebeziumTimestampToInteger",
		"Whether io.debezium.time.Timestamp gets an INTEGER column.").Default("false")
	connect.Enum(def, &c.rows.TimestampUnit, "timestampNumberUnit", "The unit of a plain number in a TIMESTAMP column, counted from 1970.",
		row.Seconds, row.Milliseconds, row.Microseconds, row.Nanoseconds).Default(string(row.Seconds))
	def.Bool(&c.rows.ClampTimes, "clampOutOfRangeTimes",
		"Whether a time that a column cannot hold, such as infinity or 24:00:00, becomes the nearest that it can.").Default("false")
	def.Bool(&c.rows.TruncateTimes, "truncateToMicroseconds", "Whether to cut a time to microseconds, instead of refusing a finer one.").Default("false")

	connect.Enum(def, &c.rows.ArrayNulls, "arrayNullHandlingMode",
		"What becomes of a null in an array. WRAP keeps it, by giving new columns a RECORD around each optional element. DROP leaves it out.",
		row.ArrayNullsRefused, row.ArrayNullsWrapped, row.ArrayNullsDropped).Default(string(row.ArrayNullsRefused))

	def.Embed("", &c.placeholder)
	def.Bool(&c.unavailableAsNull, "mergeUnavailableAsNull",
		"Whether Debezium's placeholder becomes NULL if the key has no earlier value.").Default("false").OnlyFor(mergeStrategy)
}

func (c *config) rowOptions() row.Options {
	options := c.rows
	if c.legacyVariableDecimal && (options.VariableDecimal == row.DecimalExact || options.VariableDecimal == row.DecimalRecord) {
		options.VariableDecimal = row.DecimalNumeric
	}
	if c.partitionColumn != "" && c.partitioning != unpartitioned {
		options.PartitionColumn = options.ColumnName(c.partitionColumn)
	}
	options.Overflow = options.ColumnName(options.Overflow)
	return options
}
