package rest

import (
	"net/http"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/store"
)

const ifMatch = "If-Match"

func (a *api) entityTag(c store.Connector) http.Header {
	return http.Header{"Etag": {`"` + a.node.ConfigVersion(c) + `"`}}
}

// versionsRead takes a weak tag for a strong one, since a proxy that compresses a reply weakens its tag.
func versionsRead(r *http.Request) (read cluster.Versions) {
	for _, list := range r.Header.Values(ifMatch) {
		for tag := range strings.SplitSeq(list, ",") {
			read = append(read, strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`))
		}
	}
	return read
}
