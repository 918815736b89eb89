package rest

import (
	"net/http"

	"github.com/lockstep/lockstep/connect/internal/cluster"
)

type offsetList struct {
	Offsets []cluster.Offset `json:"offsets"`
}

type message struct {
	Message string `json:"message"`
}

func (a *api) getOffsets(r *http.Request) (reply, error) {
	offsets, err := a.node.Offsets(r.Context(), nameParam(r))
	return reply{status: http.StatusOK, body: offsetList{offsets}}, err
}

func (a *api) getPartitions(r *http.Request) (reply, error) {
	partitions, err := a.node.Partitions(r.Context(), nameParam(r))
	return reply{status: http.StatusOK, body: map[string][]cluster.SinkPartition{"partitions": append([]cluster.SinkPartition{}, partitions...)}}, err
}

func (a *api) alterOffsets(r *http.Request) (reply, error) {
	var list offsetList
	if err := readForm(r, &list, `{"offsets": [{"partition": {...}, "offset": {...}}]}`); err != nil {
		return reply{}, err
	}
	if len(list.Offsets) == 0 {
		return reply{}, badRequest("Partitions / offsets need to be provided for an alter offsets request")
	}
	outcome, err := a.node.AlterOffsets(r.Context(), nameParam(r), list.Offsets)
	return reply{status: http.StatusOK, body: message{outcome}}, err
}

func (a *api) resetOffsets(r *http.Request) (reply, error) {
	outcome, err := a.node.ResetOffsets(r.Context(), nameParam(r))
	return reply{status: http.StatusOK, body: message{outcome}}, err
}

func (a *api) continueConnector(r *http.Request) (reply, error) {
	status, err := a.node.Continue(r.Context(), nameParam(r))
	return reply{status: http.StatusAccepted, body: newConnectorStatus(status)}, err
}
