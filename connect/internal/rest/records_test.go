package rest

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAPreviewRefusesAnUnknownMember(t *testing.T) {
	read := func(body string) error {
		_, err := readPreviewRequest(httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body)))
		return err
	}
	if err := read(`{"config":{},"limit":1,"records":[]}`); err != nil {
		t.Error(err)
	}
	err := read(`{"config":{},"record":[]}`)
	if refusal, ok := errors.AsType[*httpError](err); !ok || refusal.Code != http.StatusBadRequest || !strings.Contains(refusal.Message, `"record"`) {
		t.Errorf("got %v, want a refusal that names the member", err)
	}
}
