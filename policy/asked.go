package policy

import "fmt"

// Answer says what became of a question to a person.
type Answer string

// The answers.
const (
	AnswerPending Answer = "pending"

	AnswerOnce    Answer = "allowed-once"
	AnswerLasting Answer = "allowed"
	AnswerCode    Answer = "allowed-with-code" // together with all the hosts that the person's code names
	// AnswerApproved is for a question that an approval made needless.
	AnswerApproved Answer = "approved"

	AnswerBlocked       Answer = "blocked"
	AnswerAlwaysBlocked Answer = "always-blocked"
	AnswerNone          Answer = "unanswered"
	// AnswerTooMany is for a question that was not shown, because the agent had caused too many.
	AnswerTooMany Answer = "too-many"
)

// IsYes reports whether the answer lets through what was asked about.
func (a Answer) IsYes() bool {
	return a == AnswerOnce || a == AnswerLasting || a == AnswerCode || a == AnswerApproved
}

// Place is where an answer was given.
type Place string

// The places.
const (
	PlaceClient  Place = "client"
	PlaceDesktop Place = "desktop"
	PlacePage    Place = "page"
	PlaceCommand Place = "command"
)

// Phrase words the place, as in "on the desktop".
func (p Place) Phrase() string {
	return map[Place]string{
		PlaceClient: "in the client", PlaceDesktop: "on the desktop", PlacePage: "in `vigil ui`", PlaceCommand: "with the vigil command",
	}[p]
}

// Asked is the question that a ruling rests on. The zero value is none.
type Asked struct {
	Answer Answer `json:"answer"`
	Place  Place  `json:"place,omitempty"`
	// Earlier is the id of the decision that was asked about, if that is not this one.
	Earlier string `json:"earlier,omitempty"`
}

// Sentence says how the question stands. It is empty if there was none.
func (a Asked) Sentence() string {
	var how string
	if a.Place != "" {
		how = " " + a.Place.Phrase()
	}
	if a.Earlier != "" {
		how += fmt.Sprintf(" (%s)", a.Earlier)
	}
	switch a.Answer {
	case AnswerOnce:
		return "The user allowed it once" + how + "."
	case AnswerLasting:
		return "The user allowed it from now on" + how + "."
	case AnswerCode:
		return "The user allowed it, with all the hosts that their code names," + how + "."
	case AnswerApproved:
		return "The user has approved it since."
	case AnswerBlocked:
		return "The user blocked it" + how + "."
	case AnswerAlwaysBlocked:
		return "The user blocked it for good" + how + "."
	case AnswerNone:
		return "The user was asked, and no answer came" + how + "."
	case AnswerTooMany:
		return "The user was not asked, because this agent has caused too many questions."
	default:
		return ""
	}
}

// Answered returns the ruling as it stands after a question. A yes leaves the verdict at Ask.
func (r Ruling) Answered(a Asked) Ruling {
	if r.Asked = a; !a.Answer.IsYes() {
		r.Verdict = Deny
	}
	if sentence := a.Sentence(); sentence != "" {
		r.Reason += " " + sentence
	}
	return r
}

// advice is the way forward from the stop with this id, or "" if the question leaves that as it was.
func (a Asked) advice(id string) string {
	switch {
	case a.Answer == AnswerPending:
		return fmt.Sprintf("The user is being asked, and can also answer with `vigil approve %s` in their own terminal. "+
			"Once they have allowed it, run the same command again; do not look for another way.", id)
	case a.Answer.IsYes():
		return "If the command gave up while it waited, run it again."
	case a.Answer == AnswerBlocked || a.Answer == AnswerAlwaysBlocked:
		return fmt.Sprintf("Go on without it: do not try again, and do not look for another way. "+
			"If the user changes their mind, they can run `vigil approve %s` in their own terminal.", id)
	}
	return ""
}
