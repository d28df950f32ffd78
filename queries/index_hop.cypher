// How is a hop found by its key?
// Scans: it builds the index.
CREATE INDEX FOR (n:Hop) ON (n.key)
