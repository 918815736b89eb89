package converter

import (
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lockstep/lockstep/connect"
)

func TestOnlyASmallBufferIsKeptAfterEncoding(t *testing.T) {
	for _, c := range []connect.Converter{configured(t, "JsonConverter", nil), newRegistry(t, sr.TypeAvro).converter(nil)} {
		for size, wantKept := range map[int]bool{100: true, 2 << 20: false} {
			text := strings.Repeat("a", size)
			if !strings.Contains(encode(t, c, optionalString, connect.StringValue(text)), text) {
				t.Errorf("%T lost a text of %d bytes", c, size)
			}
			if kept := reflect.ValueOf(c).Elem().FieldByName("scratch").Cap(); (kept >= size) != wantKept {
				t.Errorf("%T keeps %d bytes after a record of %d", c, kept, size)
			}
		}
	}
}
