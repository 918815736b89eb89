package mapping

// Reusable returns a buffer emptied for the next record, or nil if a large record has grown it too far to keep.
func Reusable(buffer []byte) []byte {
	if cap(buffer) > 1<<20 {
		return nil
	}
	return buffer[:0]
}
