package lex

// Span is a half-open range of offsets.
type Span struct{ Start, End int }

// Overlaps reports whether the two have an offset in common.
func (s Span) Overlaps(o Span) bool { return s.Start < o.End && o.Start < s.End }

// Holds reports whether all of o lies in s.
func (s Span) Holds(o Span) bool { return s.Start <= o.Start && o.End <= s.End }

// Join returns the shortest span that holds both.
func (s Span) Join(o Span) Span { return Span{min(s.Start, o.Start), max(s.End, o.End)} }
