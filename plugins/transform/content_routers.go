package transform

import (
	"strings"

	"github.com/lockstep/lockstep/connect"
)

var (
	_ connect.ContentRouter = (*timestampRouter)(nil)
	_ connect.ContentRouter = (*extractNewRecordState)(nil)
	_ connect.ContentRouter = (*outboxRouter)(nil)
	_ connect.ContentRouter = (*extractTopic)(nil)
)

func (r *timestampRouter) RoutesByContent() bool {
	return strings.Contains(r.topicFormat, "${timestamp}")
}

func (x *extractNewRecordState) RoutesByContent() bool { return x.routeBy != "" }

func (*outboxRouter) RoutesByContent() bool { return true }

func (*extractTopic) RoutesByContent() bool { return true }
