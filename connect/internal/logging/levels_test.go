package logging

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestTheNearestLevelAboveANameHolds(t *testing.T) {
	var out strings.Builder
	levels := NewLevels(slog.Default())
	base := levels.Named(slog.New(slog.NewTextHandler(&out, nil)), Runtime)
	log := levels.Named(base, "com.example.Sink").With("task", 0)
	for _, c := range []struct {
		logger, level string
		logs          bool
	}{{"com.exam", "DEBUG", false}, {"com", "debug", true}, {"com.example", "INFO", false}, {"ROOT", "TRACE", true}, {"com.example.Sink", "OFF", false}} {
		if _, err := levels.Set(c.logger, c.level); err != nil {
			t.Fatal(err)
		}
		out.Reset()
		log.Debug("detail")
		if strings.Contains(out.String(), "msg=detail task=0") != c.logs {
			t.Errorf("after %s=%s the log has %q", c.logger, c.level, out.String())
		}
	}
}

func TestTheNumberOfLoggersIsLimited(t *testing.T) {
	levels := NewLevels(slog.Default())
	for i := range maxLoggers {
		_, _ = levels.Set(fmt.Sprint(i), "WARN")
	}
	if _, err := levels.Set("more", "WARN"); err == nil || len(levels.All()) != maxLoggers {
		t.Errorf("got %v with %d loggers", err, len(levels.All()))
	}
}

func TestALogOfWarningsStaysOne(t *testing.T) {
	quiet := slog.New(slog.NewTextHandler(new(strings.Builder), &slog.HandlerOptions{Level: slog.LevelWarn}))
	if log := NewLevels(quiet).Named(quiet, Runtime); log.Enabled(t.Context(), slog.LevelInfo) || !log.Enabled(t.Context(), slog.LevelWarn) {
		t.Error("the named logger has another level")
	}
}

func TestLog4jPropertiesReplaceAllLevels(t *testing.T) {
	levels := NewLevels(slog.Default())
	check := func(want map[string]slog.Level) {
		t.Helper()
		for name, level := range want {
			if got := levels.threshold(name); got != level {
				t.Errorf("%s is at %v, want %v", name, got, level)
			}
		}
	}
	err := levels.Configure(map[string]string{
		"rootLogger.level": "warn", "appender.console.name": "STDOUT",
		"logger.z.name": "org.apache", "logger.z.level": "ERROR",
		"logger.a.name": "org.apache.kafka.connect.file", "logger.a": "DEBUG, STDOUT",
		"logger.bad.name": "io.debezium", "logger.bad.level": "${env:LEVEL}",
		"logger.unset.name": "com.example",
	})
	if err == nil || err.Error() != "${env:LEVEL} for io.debezium: invalid log level" {
		t.Errorf("got %v", err)
	}
	check(map[string]slog.Level{Runtime: slog.LevelError, "org.apache.kafka.connect.file.Sink": slog.LevelDebug, "io.debezium": slog.LevelWarn})

	if err := levels.Configure(map[string]string{"rootLogger": "INFO, STDOUT"}); err != nil {
		t.Error(err)
	}
	check(map[string]slog.Level{Runtime: slog.LevelInfo, "org.apache.kafka.connect.file.Sink": slog.LevelInfo})
}
