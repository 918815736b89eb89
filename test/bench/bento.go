package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/internal/testbed"
)

//go:embed bento.yaml
var bentoConfig []byte

const bentoAbsent = "PEER_BENTO does not name its binary"

// measureBento has Bento move the records of a pipeline into OpenSearch's API.
func (p pipeline) measureBento(ctx context.Context, h heat, binary string) (_ figures, err error) {
	kafka, err := h.bed.Kafka(ctx)
	if err != nil {
		return figures{}, err
	}
	sink, err := p.open(ctx, h)
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, sink.close(context.WithoutCancel(ctx))) }()
	// Its collector gets the room that a tuned JVM's has.
	process, err := h.bed.StartBento(ctx, binary, bentoConfig, "GOGC=400",
		"BROKER="+kafka.Addr, "TOPIC="+h.input, "GROUP="+testbed.UniqueName("bench"), "URL="+sink.connector()["connection.url"])
	if err != nil {
		return figures{}, err
	}
	defer process.Kill()
	measured, err := meter{worker: &testbed.Worker{Process: process}, sink: sink}.measure(ctx, h.records)
	if err != nil {
		return figures{}, fmt.Errorf("%w\n%s", err, process.LogTail())
	}
	// It is ready only once it has joined its group, which a Connect worker does later.
	measured.readyMillis = 0
	return measured, nil
}
