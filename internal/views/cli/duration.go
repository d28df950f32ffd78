package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// lifetime is a flag's duration, which may also be in whole days.
type lifetime time.Duration

func (l *lifetime) Set(text string) error {
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		if n, err := strconv.ParseInt(days, 10, 16); err == nil {
			text = strconv.FormatInt(24*n, 10) + "h"
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return errors.New("give a time such as 30m, 8h or 2d")
	}
	*l = lifetime(d)
	return nil
}

func (l *lifetime) String() string {
	if *l == 0 {
		return ""
	}
	return time.Duration(*l).String()
}

func (*lifetime) Type() string { return "duration" }
