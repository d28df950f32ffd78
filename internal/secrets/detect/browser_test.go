package detect_test

import (
	"slices"
	"strings"
	"testing"

	"vigil/internal/secrets/secretstest"
)

func TestWhatIsMarkedForBrowsers(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	key, google := m.Token(32), "AIzaSy"+m.Token(33)
	for text, want := range map[string]string{
		"VITE_FIREBASE_API_KEY=" + google:                               google,
		"export REACT_APP_TOKEN='" + key + "'":                          key,
		"NEXT_PUBLIC_MAPS_KEY=" + key:                                   key,
		"PUBLIC_SEARCH_KEY=" + key:                                      key,
		`EXPO_PUBLIC_CONFIG={"apiKey":"` + google + `"}`:                google,
		"NUXT_PUBLIC_RPC_URL=https://rpc.example/v2/" + key:             key,
		"#VITE_TOKEN=" + key:                                            "",
		"vite_token=" + key:                                             "",
		"INVITE_TOKEN=" + key:                                           "",
		"PUBLIC_API_SECRET=" + key:                                      "",
		"VITE_PAY_KEY=sk_live_" + key:                                   "",
		"VITE_TOKEN=ghp_" + m.Token(36):                                 "",
		"VITE_TOKEN=dapi" + m.Hex(32):                                   "",
		"VITE_MODEL_KEY=sk-" + key:                                      "",
		"VITE_DB_KEY=" + m.JWT(`{"role":"service_role"}`):               "",
		"VITE_DB=postgres://app:" + key + "@db.example/app":             "",
		"VITE_DB=Server=db.example;Password=" + key:                     "",
		"VITE_ALERTS=https://hooks.chat.example/services/T1/" + key:     "",
		"VITE_KEY=\"" + secretstest.NewKeys()["pkcs8 ecdsa"].PEM + "\"": "",
	} {
		got := f.Source(".env", []byte(text))
		if !slices.Equal(values(got.Public), strings.Fields(want)) || want == "" && len(got.Secrets) != 1 {
			t.Errorf("%q: public are %v and secret %v, want %q public", text, got.Public, got.Secrets, want)
		}
	}
}

func TestABrowsersHostIsNotNamed(t *testing.T) {
	text := "VITE_STATS_URL=https://stats.example\nSTATS_TOKEN=" + secretstest.NewMaker().Token(32) +
		"\nVITE_API_URL=https://api.example\nAPI_URL=https://api.example\nNEXT_PUBLIC_S3_BUCKET=pictures\nPUBLIC_DB_HOST=db.example"
	if got := secretstest.NewFinder().Source(".env", []byte(text)).Hosts; !slices.Equal(got, []string{"api.example", "db.example"}) {
		t.Errorf("the hosts are %v", got)
	}
}
