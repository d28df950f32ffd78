// Of how many values has history now been purged?
// Scans: there is one Meta node.
MATCH (m:Meta)
SET m.purged = $known
