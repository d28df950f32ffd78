package extract

import "strings"

// comments tells, for offsets that only grow, whether each lies in a comment. It follows strings within one line, so a
// stray quote misleads it no further than that.
type comments struct {
	text   string
	syntax *syntax
	at     int  // all before it has been read
	end    int  // of the latest comment
	quote  byte // that opened the string at c.at
}

func (c *comments) contain(offset int) bool {
	for c.at < offset {
		switch char := c.text[c.at]; {
		case char == '\n' || char == c.quote:
			c.quote = 0
		case c.quote != 0:
			if char == '\\' {
				c.at++
			}
		case c.skipComment():
			continue
		case char == '"' || char == '\'' || char == '`':
			c.quote = char
		}
		c.at++
	}
	return offset < c.end
}

// skipComment moves past a comment that starts at c.at, if one does.
func (c *comments) skipComment() bool {
	rest := c.text[c.at:]
	skip := func(opening, closing string) bool {
		c.end = len(c.text)
		if i := strings.Index(rest[len(opening):], closing); i >= 0 {
			c.end = c.at + len(opening) + i + len(closing)
		}
		c.at = c.end
		return true
	}
	startsWord := c.at == 0 || strings.IndexByte(" \t\r\n;,{(=>", c.text[c.at-1]) >= 0
	if !startsWord { // as in a URL or a glob
		return false
	}
	for _, block := range c.syntax.blockComments {
		if strings.HasPrefix(rest, block[0]) {
			return skip(block[0], block[1])
		}
	}
	for _, opening := range c.syntax.lineComments {
		if strings.HasPrefix(rest, opening) {
			return skip(opening, "\n")
		}
	}
	return false
}
