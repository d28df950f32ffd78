// Which blocks are in force?
// Scans: all are wanted, once at start.
MATCH (n:Block)
RETURN n.uid AS uid, properties(n) AS record
