version: v2
modules:
  - path: proto
    lint:
      use: [STANDARD, COMMENTS]
    breaking:
      use: [FILE]
  - path: internal/hbase/hbasepb
    lint:
      use: [BASIC]
      except: [PACKAGE_DIRECTORY_MATCH]
