package row

import (
	"strconv"
	"strings"
	"sync"

	bq "cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/memo"
)

// Layout is one version of a table's schema, prepared for encoding. It is safe for concurrent use.
type Layout struct {
	options    *Options
	root       *column
	descriptor *descriptorpb.DescriptorProto

	mu       sync.Mutex
	encoders memo.Cache[*Shape, *Encoder]
}

// column is a column of a table, or the row itself.
type column struct {
	*bq.FieldSchema
	kind
	path string
	// index is the position among its siblings.
	index int
	// inferred says that it has the [inferredMark], and field is then the name that its values come under.
	inferred bool
	field    string
	// tag and key introduce a value, in protobuf and in JSON.
	tag uint64
	key []byte

	members []*column
	// byName has each member under its own spelling, and in lower case.
	byName map[string]*column
	// required are the members that every row must fill.
	required []*column
	// defaulted are the members that have a default value.
	defaulted []*column
	// box, if the column [IsBox], is the plan for wrapping an element that has no schema.
	box *plan
}

// NewLayout prepares a table's schema, which must not change afterwards.
func NewLayout(schema bq.Schema, options *Options) *Layout {
	l := &Layout{
		options:    options,
		root:       &column{FieldSchema: &bq.FieldSchema{Type: bq.RecordFieldType, Schema: schema}, kind: kinds[bq.RecordFieldType]},
		descriptor: &descriptorpb.DescriptorProto{Name: new("Row")},
	}
	l.addMembers(l.root, l.descriptor)
	return l
}

// Descriptor describes the rows that are encoded as [Proto].
func (l *Layout) Descriptor() *descriptorpb.DescriptorProto { return l.descriptor }

// ownName starts the names that we make up. BigQuery reserves it, so no column's can clash.
const ownName = "__ROOT__"

func (l *Layout) addMembers(parent *column, message *descriptorpb.DescriptorProto) {
	parent.byName = make(map[string]*column)
	for i, field := range parent.Schema {
		c := &column{FieldSchema: field, kind: kinds[field.Type], path: joinPath(parent.path, field.Name), index: i}
		c.inferred, c.field = strings.Contains(field.Description, inferredMark), inferredField(field)
		c.tag = protowire.EncodeTag(protowire.Number(i+1), c.wireType())
		c.key = append(appendJSONScalar(nil, connect.StringValue(field.Name)), ':')
		parent.members = append(parent.members, c)
		parent.byName[field.Name], parent.byName[strings.ToLower(field.Name)] = c, c
		if field.DefaultValueExpression != "" {
			parent.defaulted = append(parent.defaulted, c)
		} else if field.Required {
			parent.required = append(parent.required, c)
		}
		if c.proto == 0 {
			continue // Its values are refused.
		}
		descriptor := c.fieldDescriptor()
		message.Field = append(message.Field, descriptor)
		if c.proto == protoMessage {
			// The service takes only a descriptor that holds all its types.
			descriptor.TypeName = new(ownName + "Record" + strconv.Itoa(len(l.descriptor.NestedType)))
			nested := &descriptorpb.DescriptorProto{Name: descriptor.TypeName}
			l.descriptor.NestedType = append(l.descriptor.NestedType, nested)
			l.addMembers(c, nested)
			if IsBox(field) {
				c.box = &plan{fields: []binding{{name: boxMember, column: c.members[0], plan: schemaless}}}
			}
		}
	}
}

func (c *column) fieldDescriptor() *descriptorpb.FieldDescriptorProto {
	field := &descriptorpb.FieldDescriptorProto{
		Name:   new(c.Name),
		Number: new(int32(c.index + 1)),
		Type:   c.proto.Enum(),
		Label:  descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
	}
	if c.Repeated {
		field.Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
	}
	if !protoreflect.Name(c.Name).IsValid() {
		field.Name, field.Options = new(ownName+strconv.Itoa(c.index)), new(descriptorpb.FieldOptions)
		proto.SetExtension(field.Options, storagepb.E_ColumnName, c.Name)
	}
	return field
}

// member returns the column that a field goes to, or nil.
func (c *column) member(field string, options *Options) *column {
	if member := c.byName[field]; member != nil && !options.SanitizeNames {
		return member
	}
	name := options.ColumnName(field)
	if member := c.byName[name]; member != nil {
		return member
	}
	return c.byName[strings.ToLower(name)]
}

// memberNear is [column.member] for a field that is likely to have the column at that position.
func (c *column) memberNear(position int, field string, options *Options) *column {
	if position < len(c.members) && c.members[position].Name == field && !options.SanitizeNames {
		return c.members[position]
	}
	return c.member(field, options)
}

func (c *column) refuse(reason string) error { return &Error{Column: c.path, Reason: reason} }

// Encoder returns the encoder for rows of a shape, which is compiled on first use.
func (l *Layout) Encoder(shape *Shape) *Encoder {
	l.mu.Lock()
	defer l.mu.Unlock()
	encoder, found := l.encoders.Get(shape)
	if !found {
		bytes := 0
		for _, part := range shape.Parts {
			bytes += part.Schema.Weight()
		}
		encoder = l.compile(shape)
		l.encoders.Put(shape, encoder, bytes)
	}
	return encoder
}
