package detect

import (
	"fmt"
	"slices"
	"strings"

	"vigil/internal/net/hosts"
)

// accountMark stands for the account's name in an [Account]'s homes.
const accountMark = "{account}"

// Account says how an issuer's SDK builds a customer's own host from a setting. No table can list such hosts, since
// any other name under the same domain is a stranger's.
type Account struct {
	// Settings are the ends of the names of the settings whose value is the account's name.
	Settings []string `toml:"settings"`
	// Homes are patterns with "{account}" in them.
	Homes []string `toml:"homes"`
}

func (a Account) validate() error {
	for _, setting := range a.Settings {
		if len(words(setting)) == 0 {
			return fmt.Errorf("setting %q has no word in it", setting)
		}
	}
	for i, home := range a.hostsOf("x") {
		if !strings.Contains(a.Homes[i], accountMark) || hosts.CheckPattern(home) != nil {
			return fmt.Errorf("an account's home %q is not a host name with %s in it", a.Homes[i], accountMark)
		}
	}
	return nil
}

func (a Account) hostsOf(name string) (all []string) {
	for _, home := range a.Homes {
		all = append(all, hosts.Normal(strings.ReplaceAll(home, accountMark, name)))
	}
	return all
}

// issuersAccount is an Account with its issuer.
type issuersAccount struct {
	Account
	issuer *Issuer
}

// indexAccounts returns the issuers' accounts by the phrases of their settings.
func indexAccounts(issuers ...[]Issuer) map[string][]issuersAccount {
	accounts := map[string][]issuersAccount{}
	for _, list := range issuers {
		for i := range list {
			for _, account := range list[i].Accounts {
				for _, setting := range account.Settings {
					key := phrase(wordsAndNumbers(setting))
					accounts[key] = append(accounts[key], issuersAccount{account, &list[i]})
				}
			}
		}
	}
	return accounts
}

// maxAccountName is the length of the longest label in DNS, and of the longest bucket name.
const maxAccountName = 63

// isAccountName is false of a template's "your-bucket", which a stranger can register, or has.
func (k *knowledge) isAccountName(value string) bool {
	if len(value) > maxAccountName || !hosts.Valid(value) || hosts.IsAddress(value) {
		return false
	}
	all := words(value)
	isTelling := func(w string) bool {
		return !k.weak[w] && !slices.Contains([]string{"my", "name", "id", "account", "bucket", "resource", "store", "s"}, w)
	}
	isTemplates := func(w string) bool {
		return slices.Contains([]string{"your", "example", "placeholder", "changeme"}, w) || strings.HasPrefix(w, "xxx")
	}
	return slices.ContainsFunc(all, isTelling) && !slices.ContainsFunc(all, isTemplates)
}

// readAccount notes the hosts of the account that a setting names, if it does.
func (h *harvest) readAccount(name, value string) {
	if name == "" || len(value) > maxAccountName || strings.Contains(value, ".") {
		return
	}
	for end := phrase(wordsAndNumbers(shortName(name))); len(end) > 1; end = end[1+strings.IndexByte(end[1:], '_'):] {
		for _, account := range h.known.accounts[end] {
			if h.known.isAccountName(value) {
				h.addAccountHosts(account.issuer, name, account.hostsOf(value))
			}
		}
	}
}

// addAccountHosts ties the hosts that a setting names to an issuer's secrets.
func (h *harvest) addAccountHosts(issuer *Issuer, setting string, list []string) {
	if h.accountHosts == nil {
		h.accountHosts = map[*Issuer][]string{}
	}
	if len(h.accountHosts[issuer]) < 4*maxTied {
		h.accountHosts[issuer] = append(h.accountHosts[issuer], list...)
		h.nameHosts(setting, list)
	}
}

// readBuckets notes the hosts of the S3 buckets that settings name. Beside an endpoint, as for MinIO or R2, a bucket
// is elsewhere, and the one of that name at AWS is a stranger's.
func (h *harvest) readBuckets(all []assignment) {
	var buckets []assignment
	usesAWS := slices.ContainsFunc(all, func(a assignment) bool { return strings.EqualFold(a.name, "AWS_SECRET_ACCESS_KEY") })
	for _, a := range all {
		inURL, isURL := strings.CutPrefix(a.value, "s3://")
		lower := strings.ToLower(a.name)
		if a.comment || a.value == "" || !isURL && !strings.Contains(lower, "bucket") && !strings.Contains(lower, "endpoint") {
			continue
		}
		name := phrase(wordsAndNumbers(a.name))
		isAWS := strings.Contains(name, "_s_3_") || strings.Contains(name, "_aws_")
		switch {
		case strings.Contains(name, "_endpoint_") && (isAWS || strings.Contains(name, "_r_2_") || strings.Contains(name, "_minio_")):
			if !strings.Contains(a.value, ".amazonaws.com") {
				return
			}
		case isURL:
			a.value, _, _ = strings.Cut(inURL, "/")
			buckets = append(buckets, a)
		case isAWS && (strings.HasSuffix(name, "_bucket_") || strings.HasSuffix(name, "_bucket_name_") ||
			strings.Contains(name, "_bucket_") && kindOf(a.name) == kindPlain && !strings.Contains(name, "_acl_")),
			usesAWS && (name == "_bucket_" || name == "_bucket_name_"):
			buckets = append(buckets, a)
		}
	}
	aws, _ := h.known.issuers.issuerOf(keyIDPrefix)
	for _, a := range buckets {
		if h.known.isAccountName(a.value) {
			h.addAccountHosts(aws, a.name, hosts.OfBucket(a.value))
		}
	}
}

// storageAccountHosts returns the hosts that Azure's SDKs build from a connection string that names no endpoint.
func storageAccountHosts(value string) (all []string) {
	_, account, isStorage := strings.Cut(value, "AccountName=")
	account, _, _ = strings.Cut(account, ";")
	inOtherCloud := strings.Contains(value, "EndpointSuffix=") && !strings.Contains(value, "EndpointSuffix=core.windows.net")
	if !isStorage || inOtherCloud || strings.Contains(account, ".") || !builtin().isAccountName(account) {
		return nil
	}
	for _, a := range builtin().accounts["_azure_storage_account_"] {
		all = append(all, a.hostsOf(account)...)
	}
	return all
}
