package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/retry"
)

// In Java, a converter is also given a record's headers, and a header converter each one's key.

// bindHeaders tells the Java converters among a record's decoders of its headers.
func (d *Decoders) bindHeaders(record *connect.Record, raw Consumed) {
	bind := func(data *connect.Data, setup javahost.Setup) {
		message, by := data.Undecoded()
		if java, ok := by.Converter.(*javahost.Converter); ok {
			*data = (&connect.Decoder{Converter: javahost.Bound{Converter: java, Setup: setup}, Role: by.Role, Topic: by.Topic}).Defer(message)
		}
	}
	bind(&record.Key, javahost.Setup{Headers: raw.Headers})
	bind(&record.Value, javahost.Setup{Headers: raw.Headers})
	for i := range record.Headers {
		bind(&record.Headers[i].Value, javahost.Setup{HeaderKey: record.Headers[i].Key})
	}
}

// partsOf appends the data of a record that has the role.
func partsOf(parts []*connect.Data, record *connect.Record, role connect.Role) []*connect.Data {
	switch role {
	case connect.RoleKey:
		return append(parts, &record.Key)
	case connect.RoleValue:
		return append(parts, &record.Value)
	default:
		for i := range record.Headers {
			parts = append(parts, &record.Headers[i].Value)
		}
		return parts
	}
}

// decodeWindow decodes all that Java converters are to. An error is left for whoever reads that data, as if it had been decoded then.
// But one that is no record's fault ends the whole window, since a sink may take a key or a header that it cannot read for an absent one.
func (c *Chain) decodeWindow(ctx context.Context) {
	for role, converter := range c.converters {
		java, ok := converter.(*javahost.Converter)
		if !ok {
			continue
		}
		var parts []*connect.Data
		for i := range c.window.records {
			parts = partsOf(parts, &c.window.records[i].Record, role)
		}
		all := make([]javahost.Conversion, len(parts))
		for i, data := range parts {
			raw, by := data.Undecoded()
			bound, _ := by.Converter.(javahost.Bound)
			all[i] = javahost.Conversion{Setup: bound.Setup, Topic: by.Topic, Raw: raw}
		}
		java.DecodeAll(ctx, all)
		for i, data := range parts {
			switch raw, by := data.Undecoded(); {
			case all[i].Err == nil:
				*data = connect.NewData(all[i].Schema, all[i].Value)
			case errors.Is(all[i].Err, connect.ErrMisconfigured):
				c.window.fail(c.blameConverter(role, all[i].Err))
				return
			case !connect.IsPassing(all[i].Err) && ctx.Err() == nil:
				*data = failed(by, raw, all[i].Err)
			}
		}
	}
}

// encodeTogether is [Chain.Encode] for many records. The headers come first, since Java's other converters may read them and add more.
func (c *Chain) encodeTogether(during retry.Phases, records []*passage) {
	for _, p := range records {
		p.message = addressed(&p.Record)
	}
	for _, role := range []connect.Role{connect.RoleHeader, connect.RoleKey, connect.RoleValue} {
		var all []javahost.Conversion
		var owners []*passage
		for _, p := range records {
			for i, data := range partsOf(nil, &p.Record, role) {
				conversion := javahost.Conversion{Topic: p.Topic, Setup: javahost.Setup{Headers: p.message.Headers}}
				if role == connect.RoleHeader {
					conversion.HeaderKey = p.Headers[i].Key
				}
				conversion.Schema, conversion.Value, _ = data.Decode(during.Writes) // A source's data is decoded already.
				all, owners = append(all, conversion), append(owners, p)
			}
		}
		c.encodeAll(during.Writes, role, all)
		for i, p := range owners {
			c.place(during, role, all[i:i+1], p)
		}
		records = slices.DeleteFunc(records, func(p *passage) bool { return p.fault != nil })
	}
}

func (c *Chain) encodeAll(ctx context.Context, role connect.Role, all []javahost.Conversion) {
	if java, ok := c.converters[role].(*javahost.Converter); ok {
		java.EncodeAll(ctx, all)
		return
	}
	for i := range all {
		all[i].Raw, all[i].Err = c.converters[role].Encode(ctx, all[i].Topic, all[i].Schema, all[i].Value)
	}
}

// place puts one conversion into a record's message, or gives the record its fault.
func (c *Chain) place(during retry.Phases, role connect.Role, one []javahost.Conversion, p *passage) {
	made := &one[0]
	if made.Err != nil {
		_, made.Err = retried(during, c, made.Err, func() (none struct{}, _ error) {
			made.Err = nil
			c.encodeAll(during.Writes, role, one)
			return none, made.Err
		})
	}
	switch {
	case p.fault != nil:
	case made.Err != nil:
		p.fault = c.blameConverter(role, made.Err)
	case role == connect.RoleKey:
		p.message.Key, p.message.Headers = made.Raw, made.Headers
	case role == connect.RoleValue:
		p.message.Value, p.message.Headers = made.Raw, made.Headers
	default:
		p.message.Headers = append(p.message.Headers, kafka.Header{Key: append([]byte{}, made.HeaderKey...), Value: made.Raw})
	}
}
