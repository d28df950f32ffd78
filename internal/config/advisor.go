package config

import (
	"errors"

	"vigil/internal/support/endpoint"
)

// Advisor is the [advisor] table. The zero value has no advisor.
type Advisor struct {
	// Endpoint is the base URL of an OpenAI-compatible API.
	Endpoint string `toml:"endpoint"`
	Model    string `toml:"model"`
}

func (a Advisor) validate() error {
	_, err := a.URL()
	return err
}

// URL returns where chat completions are posted, or "" if there is no advisor.
func (a Advisor) URL() (string, error) {
	if a.Endpoint == "" {
		return "", nil
	}
	u, err := endpoint.Parse(a.Endpoint)
	switch {
	case errors.Is(err, endpoint.ErrLogin):
		return "", errors.New("the advisor's endpoint holds a login, which every user could read; set VIGIL_ADVISOR_KEY instead")
	case err != nil:
		return "", errors.New("the advisor's endpoint is not a URL, such as http://127.0.0.1:11434/v1")
	case endpoint.Cleartext(u):
		return "", errors.New("the advisor's endpoint must use https, unless it is on this machine")
	case a.Model == "":
		return "", errors.New("the advisor has an endpoint but no model")
	}
	return endpoint.WithPath(u, "/chat/completions"), nil
}
