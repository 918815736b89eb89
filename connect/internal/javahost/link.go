package javahost

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// docs/contributing/java-host.md has the format.
const (
	frameCall byte = iota + 1
	frameReply
	frameFailure

	// noteID is that of a call that gets no reply.
	noteID        = 0
	headerBytes   = 10
	maxFrameBytes = 1 << 30
)

var errMalformed = errors.New("the Java host sent something that is not in its protocol")

// Error is an exception with which the host has answered a call.
type Error struct {
	Message string `json:"message"`
	Trace   string `json:"trace"`
	// Status is the one that Java's REST API would answer with.
	Status int `json:"status"`
}

func (e *Error) Error() string { return e.Message }

type frame struct {
	kind   byte
	id     uint32
	method string
	body   []byte
}

// link carries calls in both directions.
type link struct {
	// alive ends with the process, whose fate is its cause.
	alive context.Context
	conn  net.Conn

	writing sync.Mutex
	lastID  atomic.Uint32
	// waiting holds a channel for the reply to each call, by its ID.
	waiting sync.Map
}

// call sends and receives JSON. The reply may be nil.
func (l *link) call(ctx context.Context, method string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	if body, err = l.exchange(ctx, method, body); err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

// exchange returns an [*Error], the error of ctx, or why the process has ended.
func (l *link) exchange(ctx context.Context, method string, body []byte) ([]byte, error) {
	id, replied := l.lastID.Add(1)%(1<<31)+1, make(chan frame, 1)
	l.waiting.Store(id, replied)
	defer l.waiting.Delete(id)
	l.send(frame{frameCall, id, method, body})
	select {
	case reply := <-replied:
		if reply.kind == frameReply {
			return reply.body, nil
		}
		var failure Error
		if json.Unmarshal(reply.body, &failure) != nil {
			return nil, errMalformed
		}
		return nil, &failure
	case <-l.alive.Done():
		return nil, context.Cause(l.alive)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// send fails only if the process is ending, which its caller learns from alive.
func (l *link) send(f frame) {
	header := binary.BigEndian.AppendUint32(make([]byte, 0, headerBytes+len(f.method)), uint32(len(f.body)))
	header = binary.BigEndian.AppendUint32(append(header, f.kind), f.id)
	parts := net.Buffers{append(append(header, byte(len(f.method))), f.method...), f.body}
	l.writing.Lock()
	defer l.writing.Unlock()
	_, _ = parts.WriteTo(l.conn)
}

// read serves the connection until it fails. Notes are taken in order, and must not block.
func (l *link) read(answer func(method string, body []byte) (any, error)) error {
	for in := bufio.NewReader(l.conn); ; {
		f, err := readFrame(in)
		switch {
		case err != nil:
			return err
		case f.kind != frameCall:
			if replied, waits := l.waiting.LoadAndDelete(f.id); waits {
				replied.(chan frame) <- f
			}
		case f.id == noteID:
			if _, err := answer(f.method, f.body); err != nil {
				return fmt.Errorf("%w: %w", errMalformed, err)
			}
		default:
			go func() {
				result, err := answer(f.method, f.body)
				kind := frameReply
				if err != nil {
					kind, result = frameFailure, Error{Message: err.Error()}
				}
				body, _ := json.Marshal(result) // Every answer is plain data.
				l.send(frame{kind: kind, id: f.id, body: body})
			}()
		}
	}
}

func readFrame(in io.Reader) (frame, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return frame{}, err
	}
	size, kind, nameBytes := binary.BigEndian.Uint32(header[:]), header[4], int(header[9])
	if size > maxFrameBytes || kind < frameCall || kind > frameFailure {
		return frame{}, errMalformed
	}
	rest := make([]byte, nameBytes+int(size))
	_, err := io.ReadFull(in, rest)
	return frame{kind, binary.BigEndian.Uint32(header[5:]), string(rest[:nameBytes]), rest[nameBytes:]}, err
}

// handle calls serve with a request in JSON.
func handle[T any](body []byte, serve func(T) (any, error)) (any, error) {
	var request T
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	return serve(request)
}
