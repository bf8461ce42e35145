migration "invalid-sensitive-path" {
  revision = 1
  summary  = "A sensitive path has a step that Terraform does not know"
  effect   = "lasting"
  phase    = "values"
  symptom  = "Terraform cannot lock the state, although nobody holds the lock"
  errors   = ["Error acquiring the state lock", "Unsupported path step"]

  why = <<-EOT
    Terraform cannot load a state in which `sensitive_attributes` has such a path. It reports "Error acquiring the
    state lock" or "Unsupported path step". The patch deletes that path, and keeps the others.
  EOT

  caution = <<-EOT
    Until the next apply marks the value again, `terraform show` may print it, unless the provider's schema calls it
    sensitive.
  EOT

  proven = "Terraform 1.15.5 cannot load a state with such a path, and plans no change after the patch."
  next   = "Run `terraform plan`. An update that changes no value puts the mark back, if the configuration still has it."

  match {
    types = ["*"]
    mode  = "any"
  }

  edit {
    algorithm = "invalid-marks"
    remove    = true
  }

  confirm {
    because = "Terraform cannot load a state with this path"
  }

  test "only the invalid path goes" {
    verdict      = "confirmed"
    fields       = { sensitive_attributes = [[{ type = "splat" }], [{ type = "get_attr", value = "a" }]] }
    after_fields = { sensitive_attributes = [[{ type = "get_attr", value = "a" }]] }
  }

  test "valid paths stay" {
    fields = { sensitive_attributes = [[{ type = "index", value = { value = 0, type = "number" } }]] }
  }
}
