//go:build e2e

package e2e

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"

	"github.com/lockstep/lockstep/internal/testbed"
)

// Our stand-in and our connector could share a misreading of the service. This
// emulator was written by others. It has no CDC.
func TestBigQueryHappyPathsOnAnIndependentEmulator(t *testing.T) {
	testbed.NeedFull(t, "installs and starts a second emulator")
	emulator, err := bed.StartLocalBigQuery(t.Context(), bigQueryProject)
	must(t, err)
	emulator.KillAfter(t)
	dataset := map[string]any{"datasetReference": map[string]string{"projectId": bigQueryProject, "datasetId": bigQueryDataset}}
	must(t, emulator.Do(t.Context(), http.MethodPost, emulatedProject+"/datasets", dataset, nil))

	// The emulator loads from files, which is how this server keeps its objects.
	must(t, os.MkdirAll(filepath.Join(emulator.ObjectDir, bigQueryBucket), 0o755))
	objects, err := fakestorage.NewServerWithOptions(fakestorage.Options{Scheme: "http", Host: "127.0.0.1", StorageRoot: emulator.ObjectDir})
	must(t, err)
	t.Cleanup(objects.Stop)

	defaultStreamMode := bigQueryMode{name: "default stream", settings: bigQueryOptOut.With(testbed.Properties{"useStorageWriteApi": "true"})}
	for _, mode := range []bigQueryMode{insertAllMode, defaultStreamMode, bufferedMode, upsertMode, deleteOnlyMode, loadMode} {
		t.Run(mode.name, func(t *testing.T) {
			sink := newBigQuerySink(t, mode)
			sink.read = func(ctx context.Context) ([]row, error) { return queryEmulator(ctx, emulator, sink.selectRows()) }
			sink.deploy(t, sink.worker, testbed.Properties{
				"bigQueryEndpoint":           emulator.URL,
				"bigQueryStorageEndpoint":    emulator.StorageURL,
				"gcsEndpoint":                objects.URL(),
				"bigQueryPartitionDecorator": "false", // The emulator has none.
				"tasks.max":                  "1",     // It answers the loser of a race to create a table with 400, not 409.
			})
			for range 3 {
				sink.flowWave(t, sink.worker)
				sink.mustBeExact(t)
			}
		})
	}
}

const emulatedProject = "/bigquery/v2/projects/" + bigQueryProject

func queryEmulator(ctx context.Context, emulator *testbed.LocalBigQuery, sql string) ([]row, error) {
	var reply struct {
		JobComplete bool
		Rows        []struct {
			F [2]struct {
				V int64 `json:"v,string"`
			}
		}
	}
	query := map[string]any{"query": sql, "useLegacySql": false}
	if err := emulator.Do(ctx, http.MethodPost, emulatedProject+"/queries", query, &reply); err != nil {
		return nil, err
	}
	if !reply.JobComplete {
		return nil, errors.New("the query is not complete")
	}
	var rows []row
	for _, r := range reply.Rows {
		rows = append(rows, row{r.F[0].V, r.F[1].V})
	}
	return rows, nil
}
