package letters

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

var (
	orders = &connect.TopicPartition{Topic: "orders", TopicID: [16]byte{1}}
	queue  = &connect.TopicPartition{Topic: "dead", TopicID: [16]byte{2}}
)

// sinkOf has records from offset 10 to 200, and has committed 100.
func sinkOf(limit int) Sink {
	return Sink{
		Name: "c", Held: []connect.OffsetRange{{TopicPartition: orders, Start: 10, End: 200}},
		Committed: history.Positions{kafka.NameOf(orders): {Offset: 100}}, Book: new(history.Book), Wary: true, Limit: limit,
	}
}

func javas(connector string, offset int64) []string {
	return []string{"__connect.errors.topic", "orders", "__connect.errors.partition", "0", "__connect.errors.offset", fmt.Sprint(offset), "__connect.errors.connector.name", connector}
}

func ours(offset int64, more ...string) []string {
	return slices.Concat(javas("c", offset), []string{LogHeader, LogOf(orders)}, more)
}

func choose(s Sink, letters ...[]string) Choice {
	c := NewChooser(s)
	unread := c.Unread(connect.OffsetRange{TopicPartition: queue, End: int64(len(letters))})
	for offset := unread.Start; offset < unread.End; offset++ {
		r := &kafka.Record{Offset: offset}
		for pair := range slices.Chunk(letters[offset], 2) {
			r.Headers = append(r.Headers, kafka.Header{Key: []byte(pair[0]), Value: []byte(pair[1])})
		}
		c.See(queue, r)
	}
	return c.Choose()
}

func TestALetterCountsOnlyIfItsRecordIsKnownToBeMissing(t *testing.T) {
	stop := ours(50, StoppedHeader, "true")
	skipped := []history.Place{{Topic: "orders", TopicID: history.TopicID(orders.TopicID), Offset: 50}}
	remade := &history.Book{Lineages: map[string]*history.Lineage{"orders": {TopicID: history.TopicID(orders.TopicID), Remakes: 1}}}
	cut := &history.Book{Lineages: map[string]*history.Lineage{"orders": {
		TopicID: history.TopicID(orders.TopicID), Losses: map[int32][]history.Loss{0: {{Offset: 40, Count: 1}}},
	}}}
	for name, c := range map[string]struct {
		change  func(*Sink)
		letters [][]string
		want    Tally
	}{
		"written twice":              {nil, [][]string{ours(50), ours(50)}, Tally{Records: 1}},
		"another connector's":        {nil, [][]string{javas("other", 50)}, Tally{}},
		"another's, and then ours":   {nil, [][]string{slices.Concat(javas("other", 7), []string{StoppedHeader, "true"}, ours(50))}, Tally{Records: 1}},
		"ours, and then another's":   {nil, [][]string{slices.Concat(ours(50), javas("other", 7))}, Tally{}},
		"without headers":            {nil, [][]string{{"offset", "50"}}, Tally{Unknown: 1}},
		"removed by retention":       {nil, [][]string{ours(9)}, Tally{Gone: 1}},
		"not committed":              {nil, [][]string{ours(100)}, Tally{Records: 1}},
		"holding up the task":        {nil, [][]string{ours(100, StoppedHeader, "true")}, Tally{}},
		"of an earlier topic":        {nil, [][]string{append(javas("c", 50), LogHeader, "other.0")}, Tally{Gone: 1}},
		"of a lost tail":             {func(s *Sink) { s.Book = cut }, [][]string{ours(39), ours(40)}, Tally{Records: 1, Gone: 1}},
		"Java's":                     {nil, [][]string{javas("c", 50)}, Tally{Unsure: 1}},
		"Java's, and repeats are ok": {func(s *Sink) { s.Wary = false }, [][]string{javas("c", 50)}, Tally{Records: 1}},
		"Java's, in a new topic":     {func(s *Sink) { s.Wary, s.Book = false, remade }, [][]string{javas("c", 50)}, Tally{Gone: 1}},
		"failed the task":            {nil, [][]string{stop}, Tally{Unsure: 1}},
		"and was tolerated later":    {nil, [][]string{stop, ours(50), stop}, Tally{Records: 1}},
		"and was skipped":            {func(s *Sink) { s.Skipped = skipped }, [][]string{stop}, Tally{Records: 1}},
		"skipped before a rewind":    {func(s *Sink) { s.Skipped, s.Rereading.Skipped = skipped, skipped }, nil, Tally{Unsure: 1}},
		"of another history's pass":  {nil, [][]string{append(javas("c", 50), LogHeader, LogAndPass(orders, 3))}, Tally{Unsure: 1}},
		"before a rewind, and after": {
			func(s *Sink) { s.Rereading.Letters = history.QueueOffsets{history.TopicID(queue.TopicID): {0: 2}} },
			[][]string{ours(50), ours(51), ours(51)}, Tally{Records: 1, Unsure: 1},
		},
	} {
		s := sinkOf(10)
		if c.change != nil {
			c.change(&s)
		}
		if got := choose(s, c.letters...).Tally; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

// Letters come in any order and with repeats. Others arrive between the rounds, for records that have none yet.
func TestRoundsTakeEachRecordOnce(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := sinkOf(1 + random.IntN(8))
		var letters [][]string
		var want, got []int64
		add := func(offset int64) { letters, want = append(letters, ours(offset)), append(want, offset) }
		for range 30 {
			add(10 + 2*random.Int64N(20))
		}
		for late := int64(11); ; late += 2 {
			choice := choose(s, letters...)
			if choice.Records == 0 {
				break
			}
			got = append(got, choice.Offsets[*orders]...)
			stored, _ := json.Marshal(choice.Progress)
			if s.Progress = (Progress{}); json.Unmarshal(stored, &s.Progress) != nil || len(choice.Offsets[*orders]) > s.Limit {
				t.Fatalf("seed %d: a round has %v, and leaves %s", seed, choice.Offsets, stored)
			}
			if late < 20 {
				add(late)
			}
		}
		if slices.Sort(got); !slices.Equal(got, slices.Compact(slices.Sorted(slices.Values(want)))) {
			t.Fatalf("seed %d: chose %v for the letters of %v", seed, got, want)
		}
	}
}

// Each round allows doubles or not, at random, until one that allows them finds nothing.
func TestRecordsThatAreLeftOutAsUnsureAreStillTakenOnce(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := sinkOf(1 + random.IntN(4))
		var letters [][]string
		var want, got []int64
		for range 20 {
			offset := 10 + random.Int64N(20)
			letters, want = append(letters, [][]string{ours(offset), javas("c", offset)}[random.IntN(2)]), append(want, offset)
		}
		for {
			s.Wary = random.IntN(3) > 0
			choice := choose(s, letters...)
			if choice.Records == 0 && !s.Wary {
				break
			} else if choice.Records == 0 {
				continue
			}
			got = append(got, choice.Offsets[*orders]...)
			stored, _ := json.Marshal(choice.Progress)
			if s.Progress = (Progress{}); json.Unmarshal(stored, &s.Progress) != nil {
				t.Fatalf("seed %d: a round leaves %s", seed, stored)
			}
		}
		if slices.Sort(got); !slices.Equal(got, slices.Compact(slices.Sorted(slices.Values(want)))) {
			t.Fatalf("seed %d: chose %v for the letters of %v", seed, got, want)
		}
	}
}
