package audit

import (
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/letters"
)

func TestALetterOfADeletedTopicExplainsNoRecordOfItsSuccessor(t *testing.T) {
	deleted := &connect.TopicPartition{Topic: "orders", TopicID: [16]byte{1}}
	successor := &connect.TopicPartition{Topic: "orders", TopicID: [16]byte{2}}
	var byJava kafka.Record
	for _, h := range [][2]string{{"topic", "orders"}, {"partition", "0"}, {"offset", "7"}, {"connector.name", "sink"}} {
		byJava.Headers = append(byJava.Headers, kafka.Header{Key: []byte(letters.ContextPrefix + h[0]), Value: []byte(h[1])})
	}
	ours := byJava
	ours.Headers = append(ours.Headers, kafka.Header{Key: []byte(letters.LogHeader), Value: []byte(letters.LogAndPass(deleted, 0))})

	for letter, want := range map[*kafka.Record]bool{&byJava: true, &ours: false} {
		var d deadLetters
		d.add("sink", letter)
		record := &kafka.Record{Offset: 7}
		if !d.has(deleted, record) || d.has(successor, record) != want {
			t.Errorf("%s explains its own record: %t, and the successor's: %t", letter.Headers, d.has(deleted, record), d.has(successor, record))
		}
	}
}
