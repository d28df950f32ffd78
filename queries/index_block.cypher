// How is a block found by its key?
// Scans: it builds the index.
CREATE INDEX FOR (n:Block) ON (n.key)
