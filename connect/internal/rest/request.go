package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/lockstep/lockstep/connect/internal/settings"
	"github.com/lockstep/lockstep/connect/internal/store"
)

const maxBodyBytes = settings.MaxFileBytes

// requestBody is what the parsers' errors call it.
const requestBody = "The request body"

func nameParam(r *http.Request) string {
	name, _ := url.PathUnescape(chi.URLParam(r, "name")) // The route was matched on a validly escaped path.
	return name
}

func taskParam(r *http.Request) (store.Unit, error) {
	task, err := strconv.ParseInt(chi.URLParam(r, "task"), 10, 32)
	if err != nil {
		return store.Unit{}, statusError(http.StatusNotFound)
	}
	return store.TaskUnit(nameParam(r), int(task)), nil
}

// flag reads a boolean as Java does: anything but "true", in any case, is false.
func flag(r *http.Request, name string) bool {
	return strings.EqualFold(r.URL.Query().Get(name), "true")
}

func acceptsJSON(r *http.Request) bool {
	accept := strings.ToLower(strings.Join(r.Header.Values("Accept"), ","))
	return accept == "" || slices.ContainsFunc([]string{"application/json", "application/*", "*/*"}, func(mediaType string) bool {
		return strings.Contains(accept, mediaType)
	})
}

func readBody(r *http.Request) ([]byte, error) {
	if contentType := r.Header.Get("Content-Type"); contentType != "" {
		if mediaType, _, _ := mime.ParseMediaType(contentType); mediaType != "application/json" {
			return nil, statusError(http.StatusUnsupportedMediaType)
		}
	}
	return readText(r.Body)
}

func readText(body io.Reader) ([]byte, error) {
	text, err := io.ReadAll(settings.Text(body))
	if err == nil {
		err = settings.CheckUTF8(text)
	}
	return text, bodyError(err)
}

func bodyError(err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &httpError{http.StatusRequestEntityTooLarge, fmt.Sprintf("The request body is larger than %d bytes", tooLarge.Limit)}
	}
	if err != nil {
		return badRequest("Could not read the request body: %v", err)
	}
	return nil
}

func readConfig(r *http.Request) (map[string]string, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	return parseConfig(body, requestBody)
}

func readChanges(r *http.Request) (map[string]*string, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	return parseChanges(body, requestBody)
}

// readForm decodes a request's body, which may have no other members than into has. Form shows them.
func readForm(r *http.Request, into any, form string) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	if _, err := parseObject(body, requestBody); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	if decoder.DisallowUnknownFields(); decoder.Decode(into) != nil {
		return badRequest("The request body must have the form %s", form)
	}
	return nil
}
