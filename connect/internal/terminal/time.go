package terminal

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// ParseTime reads a moment as a user types it: a date in UTC, a time as in RFC 3339, or an age such as 36h or 7d.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if age, err := time.ParseDuration(text); err == nil && age >= 0 && text != "0" {
		return now.Add(-age), nil
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.Add(-time.Duration(days) * 24 * time.Hour), nil
		}
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, errors.New("it is neither a date, a time as in RFC 3339, nor an age such as 36h or 7d")
}
