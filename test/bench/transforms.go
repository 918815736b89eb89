package main

import (
	"context"

	"github.com/lockstep/lockstep/internal/testbed"
)

// discardWorker is the main package of a Lockstep that has a sink like Java's DiscardSink.
const discardWorker = "github.com/lockstep/lockstep/test/bench/worker"

// transformedCount is a discardCount behind three transforms, whose sink reads every field.
type transformedCount struct{ discardCount }

func openTransformedCount(_ context.Context, h heat) (destination, error) {
	count, err := newDiscardCount(h.bed)
	return transformedCount{count}, err
}

func (t transformedCount) connector() testbed.Properties {
	const apache = "org.apache.kafka.connect.transforms."
	return t.discardCount.connector().With(testbed.Properties{
		"read.fields":                    "true",
		"transforms":                     "mask,replace,insert",
		"transforms.mask.type":           apache + "MaskField$Value",
		"transforms.mask.fields":         "email",
		"transforms.replace.type":        apache + "ReplaceField$Value",
		"transforms.replace.exclude":     "note",
		"transforms.replace.renames":     "order_id:id",
		"transforms.insert.type":         apache + "InsertField$Value",
		"transforms.insert.topic.field":  "topic",
		"transforms.insert.offset.field": "offset",
	})
}

// maskedCount is a transformedCount behind one transform, which Lockstep too takes from Java.
type maskedCount struct{ transformedCount }

func openMaskedCount(_ context.Context, h heat) (destination, error) {
	count, err := newDiscardCount(h.bed)
	return maskedCount{transformedCount{count}}, err
}

func (m maskedCount) connector() testbed.Properties {
	config := m.transformedCount.connector()
	return config.With(testbed.Properties{"transforms": "mask", "java.plugin.classes": config["transforms.mask.type"]})
}
