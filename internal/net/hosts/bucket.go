package hosts

import "slices"

// bucketDomains are the patterns of the domains right below which each S3 bucket has its name.
var bucketDomains = []string{"s3.amazonaws.com", "s3.*.amazonaws.com", "s3.dualstack.*.amazonaws.com"}

// OfBucket returns the patterns of an S3 bucket's own hosts. Its name is the same owner's in every region.
func OfBucket(name string) (patterns []string) {
	for _, domain := range bucketDomains {
		patterns = append(patterns, Normal(name)+"."+domain)
	}
	return patterns
}

// OfAnyBucket returns patterns that cover everyone's buckets.
func OfAnyBucket() []string { return OfBucket(anyLabel) }

// IsBucket reports whether a normal host is one bucket's own. It is public, since anyone can make a bucket, but whoever
// names it in full means that one owner. The name of a subdomain is another bucket's.
func IsBucket(host string) bool {
	for i := 1; i < len(host); i++ {
		if host[i] == '.' && slices.ContainsFunc(bucketDomains, func(domain string) bool { return Match(domain, host[i+1:]) }) {
			return true
		}
	}
	return false
}
