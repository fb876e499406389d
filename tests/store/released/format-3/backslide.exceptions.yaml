# Intended changes, each one reviewed. `backslide accept` adds to this file. Commit it.
version: 1
exceptions:
  - cases:
      - blue
    check: never_say
    reason: Partner
    owner: shop-team
    expires: 2099-01-01
    findings:
      - says "Globex"
