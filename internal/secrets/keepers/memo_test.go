package keepers

import (
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAQuestionIsAskedOnceWhileItsAnswerLasts(t *testing.T) {
	for lasts, items := range map[time.Duration][]string{keepAnswer: {"a.example"}, keepSilence: nil} {
		synctest.Test(t, func(t *testing.T) {
			m, asked := newMemo(), 0
			get := func() {
				m.get(1, []string{"npm"}, func() []string {
					asked++
					time.Sleep(time.Second)
					return items
				})
			}
			var callers sync.WaitGroup
			for range 5 {
				callers.Go(get)
			}
			callers.Wait()
			time.Sleep(lasts - time.Second)
			for i := range 2 * maxMemo { // an answer that is in use outlives any number of others
				m.get(2, []string{strconv.Itoa(i)}, func() []string { return nil })
				get()
			}
			early := asked
			time.Sleep(time.Second)
			if get(); early != 1 || asked != 2 {
				t.Errorf("%v was asked for %d times within %v, and %d times by its end", items, early, lasts, asked)
			}
		})
	}
}
