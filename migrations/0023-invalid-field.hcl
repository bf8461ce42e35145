migration "invalid-field" {
  revision = 1
  summary  = "A field has a value with which Terraform cannot load the state"
  effect   = "advice"
  phase    = "values"
  errors   = ["Error loading state", "Error acquiring the state lock"]

  why = <<-EOT
    Terraform checks the address, the provider, the status and the other fields of each object when it loads a state.
    One wrong value stops every command, with "Error loading state" or "Error acquiring the state lock".
  EOT

  caution = "The state does not tell the right value, so you must name it."
  proven  = "The tests compare this check with Terraform 1.15.5 on generated states."

  next = "The field `${key}` takes ${found.wanted}. ${lookup(local.remedies, key, local.by_hand)}"

  locals {
    by_hand = "Correct it with `tfstate-fix set ADDRESS '${path}' VALUE`, or remove it with `tfstate-fix unset`."
    remedies = {
      module    = "Give the resource its address with `tfstate-fix mv`."
      index_key = "Give the instance its key with `tfstate-fix mv`."
      deposed   = "Remove the object with `tfstate-fix rm --deposed`."
      mode      = "Remove the resource with `tfstate-fix rm`, and import it again."
      provider  = "Give the resource its provider with `tfstate-fix mv ADDRESS ADDRESS --provider SOURCE`."

      sensitive_attributes = "Import the object again with `tfstate-fix reimport`."
      attributes_flat      = "Import the object again with `tfstate-fix reimport`."
    }
  }

  match {
    types = ["*"]
    mode  = "any"
  }

  find {
    algorithm = "invalid-fields"
  }

  rule_out {
    when    = found.is_absent && !will_verify
    because = "Terraform never leaves the provider out, so this may be an excerpt of a state"
  }

  confirm {
    because = "Terraform refuses this value of `${key}`"
  }

  test "a status is tainted or nothing" {
    fields        = { status = "broken" }
    next_contains = "The field `status` takes \"tainted\" or nothing"
  }

  test "a module has an address" {
    resources     = [{ module = "app" }]
    next_contains = "tfstate-fix mv"
  }

  test "a field of a later release is no fault" {
    fields = { newer = 1, status = "tainted" }
  }
}
