migration "random-import-inputs" {
  revision = 1
  summary  = "An imported random_password or random_string would be made anew"
  effect   = "lasting"
  phase    = "values"
  symptom  = "An imported random_password or random_string would be replaced"

  links = [
    "https://github.com/hashicorp/terraform-provider-random/issues/106",
    "https://github.com/hashicorp/terraform-provider-random/issues/552",
  ]

  why = <<-EOT
    An import stores nulls or defaults for the inputs, so the next apply replaces the value. The patch gives the
    inputs that the state has their planned values, and keeps the result.
  EOT

  caution = <<-EOT
    A changed input may be a wanted rotation, which this would cancel. So it is patched only when named, and only if
    the result obeys the new inputs. Keepers that have a value are never changed.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, an imported password is replaced before the patch, and kept after it."
  next   = "Run `terraform plan`: it should keep the value."

  locals {
    inputs = [
      "length", "lower", "min_lower", "min_numeric", "min_special", "min_upper", "number", "numeric",
      "override_special", "special", "upper",
    ]
    differs_from_config = anytrue([for name in local.inputs : try(config[name] != self[name], false)])
    has_no_keepers      = try(self.keepers, null) == null

    alphabets = {
      upper   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
      lower   = "abcdefghijklmnopqrstuvwxyz"
      numeric = "0123456789"
      special = try(coalesce(plan.after.override_special), "!@#$%&*()-_=+[]{}<>:?")
    }
    classes = [for name, alphabet in local.alphabets : {
      alphabet = alphabet
      least    = try(coalesce(plan.after["min_${name}"]), 0)
      is_on    = try(coalesce(plan.after[name]), name != "numeric" || try(plan.after.number, true) != false)
    }]
    characters = split("", self.result)
    result_obeys = length(local.characters) == plan.after.length && alltrue(concat(
      [for c in local.characters : anytrue([for k in local.classes : (k.is_on || k.least > 0) && strcontains(k.alphabet, c)])],
      [for k in local.classes : length([for c in local.characters : c if strcontains(k.alphabet, c)]) >= k.least],
    ))
  }

  needs "plan" {
    when = try(self.length, null) == null || (known(local.differs_from_config) && local.differs_from_config)
  }

  match {
    providers = ["hashicorp/random"]
    types     = ["random_password", "random_string"]
    when      = known(plan) && length(plan.replace_paths) > 0
  }

  edit {
    at  = [length, lower, min_lower, min_numeric, min_special, min_upper, number, numeric, override_special, special, upper]
    set = planned
  }

  edit {
    at   = [keepers]
    when = it == null
    set  = planned
  }

  rule_out {
    when    = plan.is_forced || anytrue([for cause in plan.replace_paths : !contains(local.inputs, cause) && !(startswith(cause, "keepers") && local.has_no_keepers)])
    because = "the plan has another cause to replace it"
  }

  rule_out {
    when    = !try(local.result_obeys, false)
    because = "the result does not obey the new inputs, so it must be made anew"
  }

  hold {
    when    = !known(jsonencode(try(plan.after.keepers, null)))
    because = "the keepers are known only after the apply"
  }

  suspect {
    because         = "the plan replaces it, and a wanted rotation looks the same"
    only_when_named = true
  }

  test "the inputs that the state has are taken from the plan, and none is added" {
    verdict = "suspected"
    plan    = { replace_paths = [["special"]], after = { length = 4, special = false, numeric = true, keepers = { a = "b" } } }
    before  = { result = "aB12", length = null, special = true, keepers = null }
    after   = { result = "aB12", length = 4, special = false, keepers = { a = "b" } }
  }

  test "a sensitive keeper is marked" {
    plan         = { replace_paths = [["keepers"]], after = { length = 4, keepers = { a = "b" } }, after_sensitive = { keepers = true } }
    before       = { result = "aB12", length = 4, keepers = null }
    after        = { result = "aB12", length = 4, keepers = { a = "b" } }
    fields       = { sensitive_attributes = [] }
    after_fields = { sensitive_attributes = [[{ type = "get_attr", value = "keepers" }]] }
  }

  test "a result with a forbidden character must be made anew" {
    plan   = { replace_paths = [["special"]], after = { length = 4, special = false } }
    before = { result = "aB1!", length = 4, special = true }
  }

  test "so must one of another length" {
    plan   = { replace_paths = [["length"]], after = { length = 8 } }
    before = { result = "aB12", length = 4 }
  }

  test "so must one with too few digits" {
    plan   = { replace_paths = [["min_numeric"]], after = { length = 4, min_numeric = 3 } }
    before = { result = "aB12", length = 4, min_numeric = 0 }
  }

  test "changed keepers are a rotation" {
    plan   = { replace_paths = [["keepers"], ["special"]], after = { length = 4, special = false, keepers = { a = "2" } } }
    before = { result = "aB12", length = 4, special = true, keepers = { a = "1" } }
  }
}
