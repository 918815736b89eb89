package converter

// shortDigits is how many digits a FLOAT64 always holds exactly.
const shortDigits = 15

var powersOfTen = [shortDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// shortNumber has no exponent, and at most [shortDigits]. Most numbers are such, and are read in one pass.
type shortNumber struct {
	digits int64
	// scale counts the digits after the point.
	scale    int
	negative bool
}

// readShortNumber returns the position after the number at b[i], or invalid for any other text.
func readShortNumber(b []byte, i int) (n shortNumber, end int) {
	if n.negative = byteAt(b, i) == '-'; n.negative {
		i++
	}
	n.digits, end = addDigits(0, b, i)
	whole := end - i
	if byteAt(b, end) == '.' {
		i = end + 1
		n.digits, end = addDigits(n.digits, b, i)
		n.scale = end - i
	}
	if whole == 0 || end == i || whole+n.scale > shortDigits || isExponentMark(byteAt(b, end)) {
		return n, invalid
	}
	return n, end
}

// addDigits puts the digits from b[i] on behind those of n, and returns their end.
func addDigits(n int64, b []byte, i int) (_ int64, end int) {
	for ; uint(i) < uint(len(b)) && isDigit(b[i]); i++ {
		n = n*10 + int64(b[i]-'0')
	}
	return n, i
}

// integer ignores the point.
func (n shortNumber) integer() int64 {
	if n.negative {
		return -n.digits
	}
	return n.digits
}

// float is the nearest, since both operands are exact and a division rounds once.
func (n shortNumber) float() float64 {
	f := float64(n.digits) / powersOfTen[n.scale]
	if n.negative {
		return -f
	}
	return f
}
