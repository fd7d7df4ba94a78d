package condition

import (
	"strconv"
	"strings"
)

// Site describes one operand of a condition. It is a constant in the rewritten source.
type Site struct {
	// File is a base name. First and Last are the lines of the call that fails the test.
	File        string
	First, Last int
	// Operand counts from the condition's left.
	Operand   int
	Condition string
	// Parts are the expressions whose values go with it.
	Parts []string
}

const separator = "\x1f"

func (s Site) String() string {
	return strings.Join(append([]string{s.File, strconv.Itoa(s.First), strconv.Itoa(s.Last), strconv.Itoa(s.Operand), s.Condition}, s.Parts...), separator)
}

// ParseSite undoes String. It gives the zero Site for any other text.
func ParseSite(text string) (s Site) {
	if fields := strings.Split(text, separator); len(fields) > 5 {
		s = Site{File: fields[0], Condition: fields[4], Parts: fields[5:]}
		for i, number := range []*int{&s.First, &s.Last, &s.Operand} {
			*number, _ = strconv.Atoi(fields[1+i]) // Line 0 matches no failure.
		}
	}
	return s
}
