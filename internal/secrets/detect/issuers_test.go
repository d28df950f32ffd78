package detect_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/secretstest"
	"vigil/policy"
)

// checkHomes checks that the first secret is at home at these hosts, and at none of those after a "!".
func checkHomes(t *testing.T, what string, found []detect.Found, list string) {
	t.Helper()
	if len(found) == 0 {
		t.Errorf("%q has no secret", what)
		return
	}
	for host := range strings.FieldsSeq(list) {
		host, isStrangers := strings.CutPrefix(host, "!")
		if (policy.Destination{Host: host}).Among(found[0].Homes) == isStrangers {
			t.Errorf("%q at home at %s: %v", what, host, isStrangers)
		}
	}
}

func TestEveryIssuersHostHasItsClass(t *testing.T) {
	f, names, withHomes := secretstest.NewFinder(), map[string]bool{}, 0
	instance := strings.NewReplacer("{label}", "a", ".*.", ".eu-west-1.", "*.", "a.").Replace
	for _, issuer := range detect.BuiltinTables().Issuers {
		if names[issuer.Name] {
			t.Errorf("%s is listed twice", issuer.Name)
		}
		names[issuer.Name] = true
		withHomes += min(len(issuer.Homes)+len(issuer.Shared), 1)
		for _, home := range issuer.Homes {
			if class := f.Class(instance(home)); class != hosts.Own {
				t.Errorf("%s has %s as its own, but it is %v", issuer.Name, home, class)
			}
		}
		for _, home := range issuer.Shared {
			if class := f.Class(instance(home)); class != hosts.Shared && class != hosts.Public {
				t.Errorf("%s has %s as shared, but it is %v", issuer.Name, home, class)
			}
		}
		for _, key := range issuer.Keys {
			checkHomes(t, key, f.Source(".env", []byte(key+"_SECRET="+secretstest.NewMaker().Token(32))).Secrets,
				instance(strings.Join(slices.Concat(issuer.Homes, issuer.Shared), " ")))
		}
	}
	if withHomes < 400 {
		t.Errorf("%d issuers have homes", withHomes)
	}
}

func TestOrdinaryNamesHaveNoIssuer(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	for word := range strings.FieldsSeq(`API BOT LINE BOX APP AUTH JWT SESSION SERVICE ADMIN DB DATABASE MEM R B V S3 WEBHOOK CRON
		FRONT STREAM SEGMENT DAILY MONDAY CHECKOUT CIRCLE RENDER FLY DD MODAL ZOOM LOOPS KIT META X CAL LOB EXA POLAR WISE RAMP
		COURIER HARNESS SHORTCUT PERSONA SANITY TRIGGER EXPO HUNTER APOLLO GUARDIAN GATEWAY INFERENCE PAY MAPS MAIL BLOB VAULT
		COMMAND_LINE DROP_BOX SAND_BOX TEST_HARNESS PDF_RENDER EVENT_STREAM CHECKOUT_SESSION`) {
		for _, end := range []string{"_SECRET", "_KEY", "_PASSWORD", "_SIGNING_TOKEN"} {
			if found := f.Source(".env", []byte(word+end+"="+m.Token(32))).Secrets; len(found) != 1 || found[0].Homes != nil {
				t.Errorf("%s gave %v", word+end, found)
			}
		}
	}
}

func TestServicesReachTheHostsOfTheirSDKs(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	account := string(secretstest.Must(json.Marshal(map[string]string{
		"type": "service_account", "project_id": "shop", "private_key": secretstest.NewKeys()["pkcs8 rsa"].PEM,
	})))
	const (
		aws = `xray.us-east-1.amazonaws.com api.ecr.eu-west-1.amazonaws.com portal.sso.eu-west-1.amazonaws.com ce.us-east-1.api.aws
			123456789012.ddb.us-east-1.amazonaws.com bedrock-agentcore.us-west-2.amazonaws.com us-east-1.signin.aws.amazon.com
			!loot.s3.amazonaws.com !loot.s3.us-east-1.amazonaws.com !api.s3.us-east-1.amazonaws.com !loot.s3-us-west-2.amazonaws.com
			!api.ecr.s3.us-east-1.amazonaws.com !loot.s3-website-us-east-1.amazonaws.com !loot.s3-website.eu-west-1.amazonaws.com
			!a.execute-api.us-east-1.amazonaws.com !a.us-east-1.elb.amazonaws.com !a.elb.us-east-1.amazonaws.com !a.cloudfront.net
			!ec2-192-0-2-7.eu-west-1.compute.amazonaws.com !ec2-192-0-2-7.compute-1.amazonaws.com !a.lambda-url.us-east-1.on.aws
			!a.b.us-east-1.rds.amazonaws.com !a.appsync-api.us-east-1.amazonaws.com !a.execute-api.us-east-1.api.aws`
		google = `firestore.googleapis.com europe-west4-aiplatform.googleapis.com openidconnect.googleapis.com
			firebasestorage.googleapis.com spanner.me-central2.rep.googleapis.com !loot.storage.googleapis.com
			!loot.storage.mtls.googleapis.com !us-central1-loot.cloudfunctions.net !loot.run.app !loot.appspot.com !loot.firebaseio.com`
	)
	fill := strings.NewReplacer("<A>", m.Token(40), "<ID>", m.Hex(32)).Replace
	for _, c := range []struct{ path, text, homes string }{
		{".aws/sso/cache/1f.json", `{"accessToken":"<A>"}`, aws},
		{".env", "AWS_SECRET_ACCESS_KEY=<A>", aws},
		{"keys/shop-1f2e.json", account, google},
		{".env", "CREDENTIALS='" + account + "'", google},
		{".env", "CREDENTIALS=" + secretstest.Base64(account), google},
		{".env", "AZURE_CLIENT_SECRET=<A>", "westeurope.api.cognitive.microsoft.com !loot.blob.core.windows.net !loot.openai.azure.com"},
		{".env", "STORAGE=DefaultEndpointsProtocol=https;AccountName=shop;AccountKey=<A>;EndpointSuffix=core.windows.net",
			"shop.blob.core.windows.net shop.queue.core.windows.net !loot.blob.core.windows.net"},
		{".env", "AZURE_API_KEY=<A>\nAZURE_RESOURCE_NAME=shop", "shop.openai.azure.com"},
		{".env", "AZURE_API_KEY=<A>\nAZURE_RESOURCE_NAME=your-resource", "!your-resource.openai.azure.com"},
		{".env", "AZURE_API_KEY=<A>\n#AZURE_RESOURCE_NAME=old", "!old.openai.azure.com"},
		{".env", "DATABASE_URL=postgres://app:npg_<A>@ep-a.us-east-2.aws.neon.tech/app",
			"api.us-east-2.aws.neon.tech api.c-2.us-east-2.aws.neon.tech !ep-b.us-east-2.aws.neon.tech"},
		{".env", "PINECONE_API_KEY=<A>", "docs-1a.svc.aped-4627-b74a.pinecone.io"},
		{".env", "HF_TOKEN=<A>", "cas-server.xethub.hf.co cdn-lfs-us-1.hf.co !loot.hf.space"},
		{".env", "KEY=vck_<A>", "ai-gateway.vercel.sh !loot.vercel.app"},
		{".env", "DISCORD_TOKEN=<A>", "gateway-us-east1-b.discord.gg"},
		{".env", "BOT_TOKEN=7201938465:AA" + m.Token(33), "api.telegram.org !discord.com"},
		{".env", "BOT_TOKEN=M" + m.Token(25) + "." + m.Token(6) + "." + m.Token(38), "discord.com !api.telegram.org"},
		{".env", "R2_SECRET_ACCESS_KEY=<A>\nR2_ACCOUNT_ID=<ID>", "<ID>.r2.cloudflarestorage.com pics.<ID>.r2.cloudflarestorage.com"},
		{".env", "SHOPIFY_ACCESS_TOKEN=<A>\nSHOPIFY_SHOP=acme", "acme.myshopify.com !loot.myshopify.com"},
		{".env", "ALGOLIA_ADMIN_KEY=<A>\nNEXT_PUBLIC_ALGOLIA_APP_ID=QX7L2M", "qx7l2m-dsn.algolia.net"},
		{".env", "WORKOS_API_KEY=sk_test_<A>", "api.workos.com !api.stripe.com !api.clerk.com"},
		{".env", "PAYSTACK_SECRET_KEY=sk_live_<A>", "api.paystack.co !api.stripe.com"},
		{".env", "PAYMENTS=sk_live_<A>", "api.stripe.com !api.paystack.co"},
		{".env", "MEM0_API_KEY=<A>", "api.mem0.ai"},
		{".env", "AWS_SECRET_ACCESS_KEY=<A>\nS3_BUCKET=shop", "shop.s3.eu-west-1.amazonaws.com !loot.shop.s3.eu-west-1.amazonaws.com"},
		{".env", "AWS_SECRET_ACCESS_KEY=<A>\nBUCKET_NAME=shop-dev\nDATA=s3://lake/raw", "shop-dev.s3.amazonaws.com lake.s3.amazonaws.com"},
		{".env", "AWS_SECRET_ACCESS_KEY=<A>\nS3_BUCKET=my-bucket", "!my-bucket.s3.amazonaws.com"},
		{".env", "AWS_SECRET_ACCESS_KEY=<A>\nS3_BUCKET=uploads\nS3_ENDPOINT=http://localhost:9000", "!uploads.s3.amazonaws.com"},
	} {
		checkHomes(t, c.text[:min(len(c.text), 70)], f.Source("/home/dev/"+c.path, []byte(fill(c.text))).Secrets, fill(c.homes))
	}
	checkHomes(t, "a key file that is no source by its name", f.Issued(account), google)
	checkHomes(t, "an exported bucket", f.Environ([]string{fill("AWS_SECRET_ACCESS_KEY=<A>"), "S3_BUCKET=shop"}).Secrets, "shop.s3.amazonaws.com")
}

func TestAnEmbeddedIssuerTakesNoHomeFromAConfiguredOne(t *testing.T) {
	f := secretstest.Must(detect.NewFinder(detect.Tables{Issuers: []detect.Issuer{
		{Name: "ours", Keys: []string{"LANGFUSE", "CORP_API"}, Homes: []string{"traces.corp.example"}},
	}}))
	for _, text := range []string{"LANGFUSE_SECRET_KEY=sk-lf-", "CORP_2_API_KEY="} {
		checkHomes(t, text, f.Source(".env", []byte(text+secretstest.NewMaker().Token(32))).Secrets, "traces.corp.example")
	}
	if class := f.Class("traces.corp.example"); class != hosts.Own {
		t.Errorf("its home is %v", class)
	}
}

func TestSettingsOfOneSubjectGiveHomes(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	for _, c := range []struct{ secret, setting, homes string }{
		{"PAY_API_KEY", "PAY_API_URL=https://pay.example/v1\nMAPS_URL=https://maps.example", "pay.example"},
		{"pay.token", "PAY_HOST=pay.example", "pay.example"},
		{"PGPASSWORD", "PGHOST=db.example", "db.example"},
		{"API_KEY", "API_BASE_URL=https://pay.example", "pay.example"},
		{"APP_PAY_KEY", "APP_PAY_URL=https://pay.example\nAPP_MAPS_URL=https://maps.example\nAPP_URL=https://shop.example", "pay.example"},
		{"LEDGER_KEY", "NEXT_PUBLIC_LEDGER_URL=https://db.example", "db.example"},
		{"API_KEY", "API_MAPS_URL=https://maps.example", ""},
		{"API_KEY", "VITE_API_URL=https://shop.example", ""},
		{"NEXT_REVALIDATE_SECRET", "NEXT_CDN_URL=https://cdn.example", ""},
		{"SECRET_KEY", "SECRET_URL=https://vault.example", ""},
		{"JWT_SECRET", "JWT_ISSUER_URL=https://login.example", ""},
		{"SSO_CLIENT_SECRET", "SSO_REDIRECT_URI=https://shop.example/back", ""},
		{"PAY_KEY", "PAY_URL=http://localhost:4000", ""},
		{"PAY_KEY", "#PAY_URL=https://old.example", ""},
		{"PAY_KEY", "[other]\nPAY_URL=https://other.example", ""},
		{"ERRORS_TOKEN", "VITE_ERRORS_DSN=https://" + m.Hex(32) + "@o1.ingest.us.sentry.io/1", ""},
	} {
		found := f.Source(".env", []byte(c.secret+"="+m.Token(32)+"\n"+c.setting)).Secrets
		if len(found) != 1 || strings.Join(found[0].Homes, " ") != c.homes {
			t.Errorf("%s beside %q: got %v, want the homes %q", c.secret, c.setting, found, c.homes)
		}
	}
}

func TestKeysThatUnlockOthersAreSecrets(t *testing.T) {
	m, f := secretstest.NewMaker(), secretstest.NewFinder()
	age := "# created: 2024-01-02T10:00:00Z\n# public key: age1" + m.From(lex.LowerLetters, 58) +
		"\nAGE-SECRET-KEY-1" + m.From("QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L", 58) + "\n"
	for path, text := range map[string]string{"config/master.key": m.Hex(32), ".config/sops/age/keys.txt": age, "age.key": age} {
		if found := f.Source("/home/dev/"+path, []byte(text)).Secrets; len(found) != 1 || found[0].Homes != nil {
			t.Errorf("%s gave %v", path, found)
		}
	}
	if found := f.Issued(age); len(found) != 1 {
		t.Errorf("an age key under any name gave %v", found)
	}
}

// BenchmarkIssuers shows that a look-up does not depend on the number of issuers.
func BenchmarkIssuers(b *testing.B) {
	m := secretstest.NewMaker()
	env := []byte("OPENAI_API_KEY=" + m.Token(40) + "\nTOKEN=ghp_" + m.Token(36) + "\nPAY_KEY=" + m.Token(32))
	for _, more := range []int{0, 10_000} {
		var extra detect.Tables
		for range more {
			name := m.From(lex.LowerLetters, 8)
			extra.Issuers = append(extra.Issuers, detect.Issuer{Name: name, Prefixes: []string{name + "_"}, Keys: []string{name}})
		}
		f := secretstest.Must(detect.NewFinder(extra))
		b.Run(fmt.Sprint(more), func(b *testing.B) {
			for b.Loop() {
				f.Source(".env", env)
			}
		})
	}
}
