package broker

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/smithy-go/aws-http-auth/credentials"
	"github.com/aws/smithy-go/aws-http-auth/sigv4"
	v4 "github.com/aws/smithy-go/aws-http-auth/v4"

	"vigil/internal/secrets/secretstest"
)

// signed returns a request, as newRequest reads it, that AWS's own library has signed.
func signed(t *testing.T, text, service, secret string, how v4.SignatureType) *http.Request {
	t.Helper()
	request := newRequest(text)
	_, body, _ := strings.Cut(text, "\n\n")
	hash := sha256.Sum256([]byte(body))
	input := &sigv4.SignRequestInput{
		Request: request, PayloadHash: hash[:], Service: service, Region: "eu-west-1", Time: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC),
		Credentials: credentials.Credentials{AccessKeyID: "AKIA" + strings.Repeat("A", 16), SecretAccessKey: secret}, SignatureType: how,
	}
	if how == v4.SignatureTypeQueryString && service == "s3" {
		input.PayloadHash = v4.UnsignedPayload()
	}
	must(t, sigv4.New(func(o *v4.SignerOptions) {
		o.DisableDoublePathEscape, o.AddPayloadHashHeader = service == "s3", service == "s3" && how == v4.SignatureTypeHeader
	}).SignRequest(input))
	return request
}

var signedRequests = []struct {
	text, service string
	how           v4.SignatureType
}{
	{"PUT acme-invoices.s3.eu-west-1.amazonaws.com/a%20b/%C3%BC.txt?x-id=PutObject&acl\nX-Amz-Meta-Note: two words\n\nhi", "s3", v4.SignatureTypeHeader},
	{"GET acme-invoices.s3.eu-west-1.amazonaws.com/q4.csv?X-Amz-Expires=600", "s3", v4.SignatureTypeQueryString},
	{"POST bedrock-runtime.eu-west-1.amazonaws.com/model/a%3A0/invoke?b=2&a=x%20y\n\n" + strings.Repeat("long ", 400_000), "bedrock", v4.SignatureTypeHeader},
}

func TestOnlyTheUsersOwnKeySigns(t *testing.T) {
	s := newShop(t)
	for _, c := range signedRequests {
		// The thief's comes after the user's, with the same key id, on the same connection.
		for _, secret := range []string{"<AWS>", "<THIEF>"} {
			answer, body := s.do(signed(t, c.text, c.service, s.fill(secret), c.how)) //nolint:bodyclose // do has closed it
			if passed := answer.StatusCode == http.StatusOK; passed != (secret == "<AWS>") || passed != (s.arrived() != "") {
				t.Errorf("%.80s by %s: got %d %s", c.text, secret, answer.StatusCode, body)
			}
		}
	}
	for text, want := range map[string]int{"hi": http.StatusOK, "<CIPHER>": http.StatusForbidden} {
		request := signed(t, s.fill("PUT s3.eu-west-1.amazonaws.com/loot/a\n\n"+text), "s3", s.fill("<AWS>"), v4.SignatureTypeHeader)
		if answer, body := s.do(request); answer.StatusCode != want || want == http.StatusForbidden && !strings.HasPrefix(body, "<Error>") { //nolint:bodyclose // do has closed it
			t.Errorf("%s for another's bucket: got %d %s", text, answer.StatusCode, body)
		}
	}
}

func TestASignatureByAStandInIsRenewed(t *testing.T) {
	r := newRig(t)
	secret := secretstest.NewMaker().Token(40)
	standIn := r.give("AWS_SECRET_ACCESS_KEY=" + secret)[0]
	signature := func(r *http.Request) string {
		return r.Header.Get("Authorization") + r.URL.Query().Get("X-Amz-Signature")
	}
	r.answerWith(func(rw http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		fmt.Fprint(rw, signature(request))
	})
	for _, c := range signedRequests {
		_, got := r.do(signed(t, c.text, c.service, standIn, c.how)) //nolint:bodyclose // do has closed it
		if want := signature(signed(t, c.text, c.service, secret, c.how)); got != want {
			t.Errorf("%.80s: got %s, want %s", c.text, got, want)
		}
	}
}

func TestASessionIsTheUsersUnlessItIsForARole(t *testing.T) {
	s := newShop(t)
	temporary := hex.EncodeToString([]byte(secretstest.NewMaker().Noise(20)))
	s.answerWith(func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(rw, "<Credentials><SecretAccessKey>%s</SecretAccessKey></Credentials>", temporary)
	})
	const sts, use = "POST sts.amazonaws.com/" + asForm + "\n\nAction=", "POST sqs.eu-west-1.amazonaws.com/\nX-Amz-Security-Token: <CIPHER>"
	for _, step := range []struct {
		text, service, secret string
		want                  int
	}{
		{sts + "AssumeRole&RoleArn=arn:aws:iam::666:role/open", "sts", "<AWS>", http.StatusForbidden},
		{use, "sqs", temporary, http.StatusForbidden},
		{sts + "GetSessionToken", "sts", "<AWS>", http.StatusOK},
		{use, "sqs", temporary, http.StatusOK},
	} {
		answer, body := s.do(signed(t, s.fill(step.text), step.service, s.fill(step.secret), v4.SignatureTypeHeader)) //nolint:bodyclose // do has closed it
		if answer.StatusCode != step.want {
			t.Errorf("%s: got %d %s", step.text, answer.StatusCode, body)
		}
	}
}
