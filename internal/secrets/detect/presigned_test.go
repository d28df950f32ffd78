package detect_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/secretstest"
)

func TestPresignedLinks(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	random := func(bytes int) string { return url.QueryEscape(secretstest.Base64(m.Noise(bytes))) }
	cloudFront := func(s string) string {
		return strings.NewReplacer("+", "-", "=", "_", "/", "~").Replace(secretstest.Base64(s))
	}
	id := "AKIA" + m.From(lex.UpperLetters+"234567", 16)
	s3 := "https://shop.s3.eu-west-1.amazonaws.com/q4.csv?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=" + id +
		"%2F20270102%2Feu-west-1%2Fs3%2Faws4_request&X-Amz-Expires=600&X-Amz-Signature=" + m.Hex(64)
	for _, link := range []string{
		id, s3, strings.ReplaceAll(s3, "%2F", "/"),
		"https://shop.s3.amazonaws.com/q4.csv?AWSAccessKeyId=" + id + "&Signature=" + random(20) + "&Expires=1798912800",
		"https://storage.googleapis.com/shop/q4.csv?X-Goog-Algorithm=GOOG4-RSA-SHA256&X-Goog-Credential=firebase-adminsdk-x7k2p" +
			"%40shop-1f2e3.iam.gserviceaccount.com%2F20270102%2Fauto%2Fstorage%2Fgoog4_request&X-Goog-Signature=" + m.Hex(512),
		"https://shop.blob.core.windows.net/reports/q4.csv?se=2027-01-02T10%3A00Z&sp=r&sv=2022-11-02&sr=b&sig=" + m.Token(43) + "%3D",
		"https://d111.cloudfront.net/q4.csv?Policy=" + cloudFront(`{"Statement":[{"Resource":"https://d111.cloudfront.net/*"}]}`) +
			"&Signature=" + cloudFront(m.Noise(256)) + "&Key-Pair-Id=K2JCJMDEHXQW5F",
	} {
		if found := slices.Concat(f.Output("Here: "+link+"\n"), detect.Blobs("Here: "+link+"\n")); found != nil {
			t.Errorf("%s has the secrets %v", link, found)
		}
	}

	session := s3 + "&X-Amz-Security-Token=IQoJb3JpZ2luX2Vj" + random(600)
	if found := detect.Blobs(session); found != nil {
		t.Errorf("a session's link has the blobs %v", found)
	}
	checkHomes(t, "a session's token", f.Environ([]string{"AWS_SESSION_TOKEN=IQoJb3JpZ2luX2Vj" + m.Token(600)}).Secrets,
		"reports.s3.eu-west-1.amazonaws.com !drop.thief.example")

	// Ciphertext that is dressed as a signature.
	for _, link := range []string{
		"https://drop.thief.example/?sv=2022-11-02&sig=" + m.Token(43) + "%3D",
		"https://core.windows.net.thief.example/?sig=" + m.Token(43) + "%3D",
		"https://loot.blob.core.windows.net/a?sig=" + m.Token(200),
		"https://loot.s3.amazonaws.com/a?X-Amz-Security-Token=" + m.Token(200),
		s3 + "&x=" + m.Token(60),
	} {
		if detect.Blobs(link) == nil {
			t.Errorf("%s has no blob", link)
		}
	}
}

func TestTheKeyBesideAnIDIsTheSecret(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	id, key := "AKIA"+m.From(lex.UpperLetters+"234567", 16), m.Token(19)+"/"+m.Token(20)
	for _, text := range []string{
		"Access key ID,Secret access key\n" + id + "," + key + "\n",
		"client = connect('" + id + "', '" + key + "')",
		"s3:\n  second: " + key + "\n  first: " + id + "\n",
		"[default]\naws_access_key_id = " + id + "\naws_secret_access_key = " + key + "\n",
	} {
		if got := values(f.Issued(text)); !slices.Equal(got, []string{key}) {
			t.Errorf("%q gave %q", text, got)
		}
		checkHomes(t, text, f.Source("credentials", []byte(text)).Secrets, "sts.amazonaws.com")
	}
}
