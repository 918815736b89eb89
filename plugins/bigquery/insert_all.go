package bigquery

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	bqv2 "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/job"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
	"github.com/lockstep/lockstep/plugins/internal/gcp"
)

var insertAllStrategy = connect.Strategy{
	Name:      "insert_all",
	Guarantee: connect.AtLeastOnce,
	Protocol:  connect.Repeatable,
	Doc:       "Rows are streamed by insertAll, which drops a repeated row only by best effort, and only within a minute.",
}

const (
	maxInsertIDLength = 128
	// insertAllRows is the size of request that Google advises.
	insertAllRows = 500
)

var insertAllLimit = requestLimit{bytes: 9_900_000, perRow: maxInsertIDLength + len(`{"insertId":"","json":},`)}

// insertAllTask builds its own requests: the client library's Inserter would
// encode each row again, and retries unseen.
type insertAllTask struct {
	*core
	encoder *encoder
}

func newInsertAllTask(c *core) connect.SinkTask {
	return &insertAllTask{core: c, encoder: c.newAppendEncoder(row.InsertJSON)}
}

func (t *insertAllTask) Batching() connect.Batching {
	return connect.Batching{MaxRecords: insertAllRows, Concurrency: t.config.concurrency, RetryBackoff: t.config.retryBackoff()}
}

func (t *insertAllTask) Write(ctx context.Context, batch *connect.Batch) error {
	rows, err := t.encoder.encode(ctx, batch)
	if err != nil {
		return err
	}
	defer rows.release()
	return t.send(ctx, rows)
}

func (t *insertAllTask) send(ctx context.Context, rows *rowBatch) error {
	return rows.send(ctx, 1, func(ctx context.Context, set *rowSet) error {
		return set.drain(ctx, insertAllLimit, func(ctx context.Context, rows []int) ([]int, error) {
			faults, err := t.post(ctx, set.target.decorated(), insertAllBody(set, rows))
			if err != nil {
				return nil, classifyInsert(err)
			}
			return sortInsertFaults(set, rows, faults)
		})
	})
}

func insertAllBody(set *rowSet, rows []int) []byte {
	size := 0
	for _, row := range rows {
		size += len(set.rows.Row(row)) + insertAllLimit.perRow
	}
	body := append(make([]byte, 0, size), `{"rows":[`...)
	for _, row := range rows {
		body = appendInsertID(append(body, `{"insertId":"`...), set.batch.batch.Records[set.records[row]].Origin)
		body = append(append(append(body, `","json":`...), set.rows.Row(row)...), "},"...)
	}
	return append(body[:len(body)-1], "]}"...)
}

// appendInsertID uses the record's origin, since topics that a transform gives
// one name have the same offsets. Kafka's topic names need no escaping in JSON.
func appendInsertID(dst []byte, origin connect.Origin) []byte {
	const longestPosition = len("-2147483647-9223372036854775807")
	if source := origin.Source(); len(source) <= maxInsertIDLength-longestPosition {
		dst = append(dst, source...)
	} else {
		digest := sha256.Sum256([]byte(source))
		dst = hex.AppendEncode(dst, digest[:])
	}
	dst = strconv.AppendInt(append(dst, '-'), int64(origin.Partition), 10)
	return strconv.AppendInt(append(dst, '-'), origin.Offset, 10)
}

type insertFault = bqv2.TableDataInsertAllResponseInsertErrors

func (t *insertAllTask) post(ctx context.Context, id tableID, body []byte) ([]*insertFault, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	address := t.clients.restURL + "/bigquery/v2/projects/" + url.PathEscape(id.Project) +
		"/datasets/" + url.PathEscape(id.Dataset) + "/tables/" + url.PathEscape(id.Table) + "/insertAll?prettyPrint=false"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", gcp.UserAgent)
	response, err := t.clients.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if err := googleapi.CheckResponse(response); err != nil {
		return nil, err
	}
	var reply bqv2.TableDataInsertAllResponse
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return nil, connect.Unknown(fmt.Errorf("read the reply: %w", err))
	}
	return reply.InsertErrors, nil
}

func classifyInsert(err error) error {
	switch status, message := job.HTTPStatus(err), err.Error(); {
	case status == http.StatusNotFound:
		return &staleError{err: err}
	case status == http.StatusBadRequest && blamesSchema(message):
		return &staleError{err: err}
	case status == http.StatusRequestEntityTooLarge, status == http.StatusBadRequest &&
		(strings.Contains(message, "size exceeds the limit") || strings.Contains(message, "too many rows")):
		return fmt.Errorf("%w: %w", errTooLarge, err)
	}
	return classifyWrite(err)
}

// sortInsertFaults settles the rows of a request that was answered. Those without a fault are stored.
func sortInsertFaults(set *rowSet, rows []int, faults []*insertFault) (again []int, err error) {
	for _, fault := range faults {
		if fault.Index < 0 || fault.Index >= int64(len(rows)) {
			return nil, fmt.Errorf("BigQuery reported an error in row %d of %d", fault.Index, len(rows))
		}
		// A row that does not match the schema stops the whole request.
		if cause := insertCause(fault); len(faults) == len(rows) && blamesSchema(cause.Message) {
			return nil, &staleError{err: insertError(cause)}
		}
	}
	for _, fault := range faults {
		row, cause := rows[fault.Index], insertCause(fault)
		switch cause.Reason {
		case "stopped":
			again = append(again, row)
		case "backendError", "internalError", "timeout", "rateLimitExceeded", "quotaExceeded":
			set.failures = append(set.failures, connect.RecordError{Index: set.records[row], Err: connect.Unknown(insertError(cause))})
		default:
			set.refuse(row, insertError(cause))
		}
	}
	return again, nil
}

// insertCause returns the error that is a row's own, if it has one.
func insertCause(fault *insertFault) *bqv2.ErrorProto {
	for _, cause := range fault.Errors {
		if cause.Reason != "stopped" {
			return cause
		}
	}
	return &bqv2.ErrorProto{Reason: "stopped"}
}

func insertError(cause *bqv2.ErrorProto) error {
	message := "BigQuery refused the row (" + cause.Reason + "): " + cause.Message
	if cause.Location != "" {
		return &row.Error{Column: cause.Location, Reason: message}
	}
	return errors.New(message)
}
