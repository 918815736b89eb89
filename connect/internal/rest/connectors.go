package rest

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/store"
)

type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

type connectorInfo struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
	Tasks  []taskID          `json:"tasks"`
	Type   catalog.Kind      `json:"type"`
}

type taskInfo struct {
	ID     taskID            `json:"id"`
	Config map[string]string `json:"config"`
}

type expansion struct {
	Status *connectorStatus `json:"status,omitempty"`
	Info   *connectorInfo   `json:"info,omitempty"`
}

func (a *api) info(c store.Connector) *connectorInfo {
	info := &connectorInfo{Name: c.Name, Config: a.shown(c.Config), Tasks: make([]taskID, len(c.Tasks)), Type: a.node.Kind(c)}
	for i := range info.Tasks {
		info.Tasks[i] = taskID{c.Name, i}
	}
	return info
}

// shown is how every stored config enters a reply.
func (a *api) shown(config map[string]string) map[string]string {
	return a.node.Catalog.Shown(config, a.node.Defaults)
}

func (a *api) listConnectors(r *http.Request) (reply, error) {
	names := a.node.Names()
	expand, expanded := r.URL.Query()["expand"]
	if !expanded {
		return ok(append([]string{}, names...))
	}

	all := make(map[string]expansion, len(names))
	for _, name := range names {
		var e expansion
		// One that has just been deleted, or has no status yet, is left out.
		c, err := a.node.Connector(name)
		if err == nil && slices.Contains(expand, "status") {
			e.Status, err = a.status(name)
		}
		if err != nil {
			continue
		}
		if slices.Contains(expand, "info") {
			e.Info = a.info(c)
		}
		all[name] = e
	}
	return ok(all)
}

func (a *api) createConnector(r *http.Request) (reply, error) {
	body, err := readBody(r)
	if err != nil {
		return reply{}, err
	}
	c, err := parseCreation(body, requestBody)
	if err != nil {
		return reply{}, err
	}
	stored, err := a.node.Create(r.Context(), c.Name, c.Config, c.Target)
	return a.storedReply(r, stored), err
}

func (a *api) putConfig(r *http.Request) (reply, error) {
	config, err := readConfig(r)
	if err != nil {
		return reply{}, err
	}
	stored, err := a.node.Replace(r.Context(), nameParam(r), config, versionsRead(r))
	result := a.storedReply(r, stored)
	if len(stored.Kept) > 0 {
		result.onward.body = stored.Connector.Config
	}
	return result, err
}

func (a *api) patchConfig(r *http.Request) (reply, error) {
	changes, err := readChanges(r)
	if err != nil {
		return reply{}, err
	}
	stored, err := a.node.Patch(r.Context(), nameParam(r), changes, versionsRead(r))
	result := a.storedReply(r, stored)
	for _, key := range stored.Kept {
		delete(changes, key)
		result.onward.body = changes
	}
	return result, err
}

func (a *api) storedReply(r *http.Request, stored cluster.Stored) reply {
	result := reply{status: http.StatusOK, body: a.info(stored.Connector), warnings: stored.Warnings}
	result.onward.config = stored.Connector.Config
	if stored.Created {
		result.status = http.StatusCreated
		result.location = origin(r) + "/connectors/" + url.PathEscape(stored.Connector.Name)
	}
	return result
}

func (a *api) getConnector(r *http.Request) (reply, error) {
	c, err := a.node.Connector(nameParam(r))
	return reply{status: http.StatusOK, body: a.info(c), header: a.entityTag(c)}, err
}

func (a *api) getConfig(r *http.Request) (reply, error) {
	c, err := a.node.Connector(nameParam(r))
	return reply{status: http.StatusOK, body: a.shown(c.Config), header: a.entityTag(c)}, err
}

func (a *api) getTasks(r *http.Request) (reply, error) {
	c, err := a.node.Connector(nameParam(r))
	tasks := make([]taskInfo, len(c.Tasks))
	// A plugin may hand a password to its tasks under any key.
	var passwords catalog.Secrets
	if a.node.Defaults.MaskPasswords {
		passwords = a.node.Catalog.Passwords(c.Config)
	}
	for i, config := range c.Tasks {
		shown := make(map[string]string, len(config))
		for key, value := range a.shown(config) {
			shown[key] = passwords.Conceal(value)
		}
		tasks[i] = taskInfo{taskID{c.Name, i}, shown}
	}
	return reply{status: http.StatusOK, body: tasks}, err
}

func (a *api) deleteConnector(r *http.Request) (reply, error) {
	return reply{status: http.StatusNoContent}, a.node.Delete(r.Context(), nameParam(r))
}

func (a *api) setTarget(target store.Target, status int) handler {
	return func(r *http.Request) (reply, error) {
		return reply{status: status}, a.node.ChooseTarget(r.Context(), nameParam(r), target)
	}
}

func (a *api) restartConnector(r *http.Request) (reply, error) {
	name := nameParam(r)
	request := store.Restart{Connector: name, IncludeTasks: flag(r, "includeTasks"), OnlyFailed: flag(r, "onlyFailed")}
	if !request.IncludeTasks && !request.OnlyFailed {
		return reply{status: http.StatusNoContent}, a.node.Restart(r.Context(), store.ConnectorUnit(name))
	}
	status, err := a.node.BeginRestart(r.Context(), request)
	return reply{status: http.StatusAccepted, body: newConnectorStatus(status)}, err
}

func (a *api) restartTask(r *http.Request) (reply, error) {
	unit, err := taskParam(r)
	if err != nil {
		return reply{}, err
	}
	return reply{status: http.StatusNoContent}, a.node.Restart(r.Context(), unit)
}
