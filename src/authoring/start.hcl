migration "ID" {
  revision = 1
  summary  = "The fault, in one line"
  effect   = "lasting" # or "until-refresh", if the provider writes the value back
  why      = "What causes it, and what it breaks."
  next     = "Run `terraform plan`."

  match {
    providers = ["hashicorp/null"]
    types     = ["null_resource"]
  }

  edit {
    at   = [triggers.example]
    when = it == "wrong"
    set  = "right"
  }

  test "the wrong value is replaced" {
    before = { triggers = { example = "wrong" } }
    after  = { triggers = { example = "right" } }
  }

  test "another value is kept" {
    before = { triggers = { example = "other" } }
  }
}
