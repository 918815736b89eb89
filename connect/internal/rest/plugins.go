package rest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/cluster"
)

type pluginInfo struct {
	Class   string       `json:"class"`
	Type    catalog.Kind `json:"type"`
	Version string       `json:"version"`
}

type keyDefinition struct {
	Name          string             `json:"name"`
	Type          connect.ConfigType `json:"type"`
	Required      bool               `json:"required"`
	DefaultValue  *string            `json:"default_value"`
	Importance    connect.Importance `json:"importance"`
	Documentation string             `json:"documentation"`
	Group         *string            `json:"group"`
	// Java 4.2 renamed the first to the second, and tools read one or the other.
	Order        int      `json:"order"`
	OrderInGroup int      `json:"order_in_group"`
	Width        string   `json:"width"`
	DisplayName  string   `json:"display_name"`
	Dependents   []string `json:"dependents"`
}

type keyValue struct {
	Name              string   `json:"name"`
	Value             *string  `json:"value"`
	RecommendedValues []string `json:"recommended_values"`
	Errors            []string `json:"errors"`
	Visible           bool     `json:"visible"`
}

type validatedKey struct {
	Definition keyDefinition `json:"definition"`
	Value      keyValue      `json:"value"`
}

type validation struct {
	Name       string         `json:"name"`
	ErrorCount int            `json:"error_count"`
	Groups     []string       `json:"groups"`
	Configs    []validatedKey `json:"configs"`
}

// keyOrder numbers the keys of each group.
type keyOrder map[string]int

func (o keyOrder) define(key connect.KeyInfo) keyDefinition {
	o[key.Group]++
	return keyDefinition{
		Name: key.Name, Type: key.Type, Required: key.Required, DefaultValue: optional(key.Default, key.HasDefault),
		Importance: key.Importance, Documentation: key.Doc, Group: optional(key.Group, key.Group != ""),
		Order: o[key.Group], OrderInGroup: o[key.Group], Width: "NONE", DisplayName: key.Name, Dependents: []string{},
	}
}

func optional(text string, present bool) *string {
	if !present {
		return nil
	}
	return &text
}

func (a *api) listPlugins(r *http.Request) (reply, error) {
	var kinds []catalog.Kind
	if !r.URL.Query().Has("connectorsOnly") || flag(r, "connectorsOnly") {
		kinds = []catalog.Kind{catalog.Sink, catalog.Source}
	}
	plugins := []pluginInfo{}
	installed, err := a.node.Catalog.Installed(kinds...)
	for _, e := range installed {
		plugins = append(plugins, pluginInfo{e.Class, e.Kind, cmp.Or(e.Version, a.node.Version)})
	}
	result := reply{status: http.StatusOK, body: plugins}
	if err != nil {
		result.warnings = []string{"Java plugins are not available: " + err.Error()}
	}
	return result, nil
}

func (a *api) getPluginKeys(r *http.Request) (reply, error) {
	name := nameParam(r)
	plugin, found, why := a.node.Catalog.Lookup(name, nil)
	if !found {
		return reply{}, &httpError{http.StatusNotFound, "Unknown plugin " + name + "." + why}
	}
	if plugin.InJava {
		keys, err := a.node.Catalog.Java.Keys(r.Context(), plugin.Class, r.URL.Query().Get("version"))
		return reply{status: http.StatusOK, body: keys}, cluster.JavasRefusal(err)
	}
	order, definitions := keyOrder{}, []keyDefinition{}
	for _, key := range plugin.Keys() {
		definitions = append(definitions, order.define(key))
	}
	return ok(definitions)
}

func (a *api) validate(r *http.Request) (reply, error) {
	config, err := readConfig(r)
	if err != nil {
		return reply{}, err
	}
	class, asked := config[catalog.KeyClass], nameParam(r)
	if class != "" && !a.sameConnector(class, asked) {
		return reply{}, badRequest("Included connector type %s does not match request type %s", class, asked)
	}
	report, err := a.node.Validate(r.Context(), config)
	if err != nil {
		return reply{}, err
	}

	order, body := keyOrder{}, validation{Name: class, Groups: []string{}}
	for _, s := range report.Settings {
		value := keyValue{
			Name: s.Key.Name, Value: optional(s.Value, s.HasValue), Visible: true,
			RecommendedValues: append([]string{}, s.Key.Choices...), Errors: []string{},
		}
		if s.Err != nil {
			value.Errors = append(value.Errors, s.Err.Error())
			body.ErrorCount++
		}
		if s.Key.Group != "" && !slices.Contains(body.Groups, s.Key.Group) {
			body.Groups = append(body.Groups, s.Key.Group)
		}
		body.Configs = append(body.Configs, validatedKey{order.define(s.Key), value})
	}
	return reply{status: http.StatusOK, body: body, warnings: report.Warnings()}, nil
}

// sameConnector applies Java's rule, and also accepts an alias in the body beside the class in the path.
func (a *api) sameConnector(inBody, inPath string) bool {
	if strings.HasSuffix(strings.TrimSuffix(inBody, "Connector"), strings.TrimSuffix(inPath, "Connector")) {
		return true
	}
	plugin, found, _ := a.node.Catalog.Lookup(inBody, nil, catalog.Sink, catalog.Source)
	return found && plugin.Class == inPath
}
