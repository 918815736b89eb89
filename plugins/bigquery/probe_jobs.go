package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/api/iterator"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/gcs"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/job"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/sqlgen"
)

const mayRunJobs = "bigquery.jobs.create, as roles/bigquery.jobUser does"

// submit starts a job under an ID of the check's own.
func (p *probe) submit(ctx context.Context, spec job.Spec, dataset, name string) (*bq.Job, error) {
	return spec(ctx, p.clients.bigquery, bq.JobIDConfig{JobID: p.scratch + "_" + name, Location: p.locations[dataset]})
}

// run waits for a job's end. A long queue says nothing against the config.
func (p *probe) run(ctx context.Context, spec job.Spec, dataset, name string) error {
	started, err := p.submit(ctx, spec, dataset, name)
	if err != nil {
		return err
	}
	state, err := started.Wait(ctx)
	switch {
	case err == nil:
		return state.Err()
	case ctx.Err() != nil:
		return connect.Untried(fmt.Errorf("job %s has not ended yet", started.ID()))
	}
	return err
}

func (p *probe) tryJobs(ctx context.Context) error {
	nothing := job.Query(sqlgen.Nothing())
	dataset, _ := p.config.firstDataset()
	if err := p.run(ctx, nothing, dataset, "once"); err != nil {
		return needs(err, mayRunJobs)
	}
	switch _, err := p.submit(ctx, nothing, dataset, "once"); {
	case err == nil:
		return errors.New("it took a second job under the ID of the first, so a stage could be published twice. Check bigQueryEndpoint")
	case job.HTTPStatus(err) != http.StatusConflict:
		return err
	}
	return nil
}

// expectSum queries the check's table. A mode that runs no queries need not be allowed to.
func (p *probe) expectSum(ctx context.Context, id tableID, want int64) error {
	rows, err := p.clients.bigquery.Query(fmt.Sprintf("SELECT n FROM `%v`", id)).Read(ctx)
	var sum int64
	for err == nil {
		var row struct{ N int64 }
		err = rows.Next(&row)
		sum += row.N
	}
	switch {
	case !errors.Is(err, iterator.Done):
		return connect.Untried(fmt.Errorf("the check could not query its table: %w", err))
	case sum != want:
		return fmt.Errorf("the rows of the check's table add up to %d, and not to %d. The service does not behave as BigQuery does: check the endpoints", sum, want)
	}
	return nil
}

func (p *probe) tryMerge(ctx context.Context, id tableID) error {
	sql := fmt.Sprintf("MERGE `%v` AS t USING (SELECT 1 AS id) AS s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = 5", id)
	if err := p.run(ctx, job.Query(sqlgen.Statement{SQL: sql}), id.Dataset, "merge"); err != nil {
		return needs(err, mayQueryRows+" and "+mayWriteRows)
	}
	return p.expectSum(ctx, id, 5)
}

func (p *probe) bucket(ctx context.Context) (gcs.Bucket, error) {
	service, err := p.clients.cloudStorage(ctx)
	return gcs.Bucket{Service: service, Name: p.config.bucket}, err
}

func (p *probe) object() string {
	return strings.TrimPrefix(path.Join(p.config.folder, p.scratch+".json"), "/")
}

func (p *probe) tryBucket(ctx context.Context) error {
	bucket, err := p.bucket(ctx)
	if err != nil {
		return err
	}
	switch err := bucket.Check(ctx, p.object()); {
	case errors.Is(err, gcs.ErrNoBucket) && p.config.createBucket:
		return connect.Untried(errors.New("it is missing, and a task would create it, which takes storage.buckets.create"))
	case errors.Is(err, gcs.ErrNoBucket):
		return fmt.Errorf("%w. Create it, or set autoCreateBucket=true", err)
	case err != nil && job.HTTPStatus(err) == 0:
		return fmt.Errorf("%w. Check gcsEndpoint, and the network on the way there", err)
	default:
		return needs(err, "storage.objects.list")
	}
}

func (p *probe) tryLoad(id tableID) {
	var bucket gcs.Bucket
	remove := func(ctx context.Context) error {
		return needs(bucket.Delete(ctx, []string{p.object()}), "storage.objects.delete")
	}
	mayExist := false
	uploaded := p.env.Try("The credentials may create and delete objects", func(ctx context.Context) (err error) {
		if bucket, err = p.bucket(ctx); err != nil {
			return err
		}
		// An object cannot expire, so none is made that could not be removed.
		if err := remove(ctx); err != nil {
			return err
		}
		err = bucket.Put(ctx, p.object(), []byte(`{"id":1,"n":1}`+"\n"), time.Now())
		mayExist = !isDenial(err)
		return needs(err, "storage.objects.create")
	})
	if mayExist {
		defer p.env.Tidy("The check's object "+bucket.URI(p.object())+" is removed", remove)
	}
	if uploaded {
		p.env.Try("A load job reads from the bucket", func(ctx context.Context) error {
			err := p.run(ctx, job.Load(p.clients.table(id), []string{bucket.URI(p.object())}), id.Dataset, "load")
			if err != nil && !connect.IsUntried(err) {
				return fmt.Errorf("%w. A load needs storage.objects.get, storage.buckets.get, and a bucket in the dataset's location", err)
			}
			return err
		})
	}
}
