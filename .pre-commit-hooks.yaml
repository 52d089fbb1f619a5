# A change to one file can strand the pods of another, and so can a deletion, for which pre-commit
# passes no name. So the hook plans all the paths in `args`, on every commit.
- id: bayplan
  name: bayplan plan
  description: Plan the manifests and nodes that args names, and stop a commit with errors.
  entry: bayplan plan
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
