package transform

import "github.com/lockstep/lockstep/connect"

// Schemas to share or to copy.
var (
	stringSchema         = connect.Schema{Type: connect.TypeString}
	optionalStringSchema = connect.Schema{Type: connect.TypeString, Optional: true}
	dateSchema           = connect.Schema{Type: connect.TypeInt32, Name: connect.LogicalDate, Version: 1}
	timeSchema           = connect.Schema{Type: connect.TypeInt32, Name: connect.LogicalTime, Version: 1}
	timestampSchema      = connect.Schema{Type: connect.TypeInt64, Name: connect.LogicalTimestamp, Version: 1}
)
