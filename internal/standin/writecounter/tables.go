package writecounter

import (
	"encoding/json"
	"io"
	"net/http"
	"sync"
)

// tables remembers each table as it was created. Every dataset exists.
type tables struct {
	byPath sync.Map // projects/P/datasets/D/tables/T to json.RawMessage
}

func (t *tables) register(routes *http.ServeMux) {
	const collection = "/bigquery/v2/projects/{project}/datasets/{dataset}/tables"
	routes.HandleFunc("POST "+collection, t.create)
	routes.HandleFunc("GET "+collection+"/{table}", t.get)
}

func (t *tables) lookup(path string) (json.RawMessage, bool) {
	found, ok := t.byPath.Load(path)
	if !ok {
		return nil, false
	}
	return found.(json.RawMessage), true
}

func tablePath(r *http.Request, id string) string {
	return "projects/" + r.PathValue("project") + "/datasets/" + r.PathValue("dataset") + "/tables/" + id
}

func (t *tables) create(w http.ResponseWriter, r *http.Request) {
	id, created, err := readTable(r.Body)
	if err != nil {
		refuse(w, http.StatusBadRequest, "invalid", err.Error())
		return
	}
	if _, exists := t.byPath.LoadOrStore(tablePath(r, id), created); exists {
		refuse(w, http.StatusConflict, "duplicate", "Already Exists: Table "+id)
		return
	}
	writeJSON(w, http.StatusOK, created)
}

func (t *tables) get(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("table")
	found, ok := t.lookup(tablePath(r, id))
	if !ok {
		refuse(w, http.StatusNotFound, "notFound", "Not found: Table "+id)
		return
	}
	writeJSON(w, http.StatusOK, found)
}

func readTable(body io.Reader) (id string, resource json.RawMessage, err error) {
	if resource, err = io.ReadAll(body); err != nil {
		return "", nil, err
	}
	var definition struct{ TableReference struct{ TableID string } }
	err = json.Unmarshal(resource, &definition)
	return definition.TableReference.TableID, resource, err
}

func refuse(w http.ResponseWriter, status int, reason, message string) {
	writeJSON(w, status, map[string]any{"error": map[string]any{
		"code": status, "message": message, "errors": []any{map[string]string{"reason": reason, "message": message}},
	}})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Fails only if the client has gone.
}
