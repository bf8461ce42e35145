migration "invalid-dependency" {
  revision = 1
  summary  = "A stored dependency is not an address"
  effect   = "lasting"
  phase    = "values"
  errors   = ["Error loading state", "Invalid character"]
  links    = ["https://github.com/hashicorp/terraform/issues/30935"]

  why = <<-EOT
    Terraform parses each stored dependency when it loads a state, and stops with "Error loading state" or "Invalid
    character". The patch restores the address where only one is possible, and otherwise drops the dependency.
  EOT

  caution = <<-EOT
    Stored dependencies order the destruction of what has left the configuration. For everything else, the next apply
    writes them anew.
  EOT

  proven = "Terraform 1.15.5 cannot load a state with such a dependency, and plans no change after the patch."
  next   = "Run `terraform plan`."

  match {
    types = ["*"]
    mode  = "any"
  }

  edit {
    algorithm = "invalid-dependencies"
    when      = found.address != null
    set       = found.address
  }

  edit {
    algorithm = "invalid-dependencies"
    when      = found.address == null
    remove    = true
  }

  confirm {
    because = "Terraform cannot load a state with this text"
  }

  test "a key is taken off, and what cannot be told is dropped" {
    verdict      = "confirmed"
    fields       = { dependencies = ["a.b[0]", "c", "d.e"] }
    after_fields = { dependencies = ["a.b", "d.e"] }
  }

  test "lost bytes are restored from the one resource that fits" {
    fields       = { dependencies = ["x.\u0000\u0000st"] }
    after_fields = { dependencies = ["x.test"] }
  }

  test "addresses stay" {
    fields = { dependencies = ["module.a.data.b.c", "module.a[0].b.c"] }
  }
}
