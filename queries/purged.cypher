// How many values were known when history was last purged of them?
// Scans: there is one Meta node.
MATCH (m:Meta)
RETURN coalesce(m.purged, -1) AS known
