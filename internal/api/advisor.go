package api

// Brief describes one of the caller's own decisions, given by its id, for the advisor.
const Brief Call[string, Briefing] = "brief"

// Briefing is what the advisor may be told of a decision, and where the advisor is.
type Briefing struct {
	Decision string `json:"decision"`
	Text     string `json:"text"`
	// URL is empty if there is no advisor.
	URL   string `json:"url"`
	Model string `json:"model"`
}
