"""Short ways to look at a loaded Cluster, or at its Network."""


def ids(values):
    return [each.id for each in values]


def assumed(loaded, words):
    return [sentence for sentence in loaded.assumptions if words in sentence]


def findings(loaded):
    return [(finding.code, finding.object) for finding in loaded.findings]


def severities(loaded):
    return [(finding.code, finding.severity) for finding in loaded.findings]
