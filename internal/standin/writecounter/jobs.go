package writecounter

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	bq "google.golang.org/api/bigquery/v2"
)

// jobs has every job succeed at once, and runs none.
type jobs struct {
	streams *streams
	byID    sync.Map // to *bq.Job
	// merged is how many rows had been appended at the last MERGE.
	merged atomic.Int64
}

func (j *jobs) register(routes *http.ServeMux) {
	const project = "/bigquery/v2/projects/{project}"
	routes.HandleFunc("POST "+project+"/jobs", j.insert)
	routes.HandleFunc("GET "+project+"/jobs/{job}", j.get)
	routes.HandleFunc("POST "+project+"/queries", j.census)
}

func (j *jobs) insert(w http.ResponseWriter, r *http.Request) {
	job := new(bq.Job)
	if err := json.NewDecoder(r.Body).Decode(job); err != nil || job.JobReference == nil || job.Configuration == nil || job.Configuration.Query == nil {
		refuse(w, http.StatusBadRequest, "invalid", "only a query that has a job ID is taken")
		return
	}
	job.Status = &bq.JobStatus{State: "DONE"}
	if _, exists := j.byID.LoadOrStore(job.JobReference.JobId, job); exists {
		refuse(w, http.StatusConflict, "duplicate", "Already Exists: Job "+job.JobReference.JobId)
		return
	}
	if strings.Contains(job.Configuration.Query.Query, "MERGE ") {
		appended, _ := j.streams.rows()
		j.merged.Store(appended)
	}
	writeJSON(w, http.StatusOK, job)
}

func (j *jobs) get(w http.ResponseWriter, r *http.Request) {
	job, ok := j.byID.Load(r.PathValue("job"))
	if !ok {
		refuse(w, http.StatusNotFound, "notFound", "Not found: Job "+r.PathValue("job"))
		return
	}
	writeJSON(w, http.StatusOK, job)
}

// census answers the query that comes before a MERGE: every row is still staged, and all are plain upserts.
func (j *jobs) census(w http.ResponseWriter, r *http.Request) {
	var request bq.QueryRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || !strings.HasPrefix(request.Query, "SELECT COUNT(*) AS staged") {
		refuse(w, http.StatusBadRequest, "invalid", "only the count of staged rows is answered")
		return
	}
	appended, _ := j.streams.rows()
	schema, row := new(bq.TableSchema), new(bq.TableRow)
	for i, count := range []int64{appended, 0, 0, 0} {
		schema.Fields = append(schema.Fields, &bq.TableFieldSchema{Name: "f" + strconv.Itoa(i), Type: "INTEGER"})
		row.F = append(row.F, &bq.TableCell{V: strconv.FormatInt(count, 10)})
	}
	writeJSON(w, http.StatusOK, &bq.QueryResponse{JobComplete: true, Schema: schema, Rows: []*bq.TableRow{row}, TotalRows: 1})
}
