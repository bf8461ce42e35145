migration "stored-timeouts" {
  revision = 1
  summary  = "A stored timeout is shorter than the configured one"
  effect   = "lasting"
  phase    = "values-fallback"
  symptom  = "A refresh times out, although you raised the timeout"
  errors   = ["context deadline exceeded"]
  links    = ["https://github.com/hashicorp/terraform/issues/31023"]

  why = <<-EOT
    A refresh and a destroy use the timeouts in the state, so they end in "context deadline exceeded" whatever the
    configuration says. The patch stores the configured read and delete timeouts, in private and in the attributes.
  EOT

  caution = "A timeout that is stored longer than it is configured does no harm, and is left. One from a variable needs --plan-json."

  proven = <<-EOT
    azurerm 4.74.0 cannot refresh a node pool whose stored read timeout has run out, and does after the patch,
    against a mock of Azure.
  EOT

  next = "Run `terraform plan`."

  needs "configuration" {}

  match {
    types = ["*"]
    when  = known(config) && can(config.timeouts)
  }

  locals {
    # JSON syntax may have the block without a list around it.
    wanted   = try(config.timeouts[0][key], config.timeouts[key])
    is_short = try(nanoseconds(local.wanted) > field("private")["e2bfb730-ecaa-11e6-8f88-34363bc7c4c0"][key], false)
  }

  edit {
    at   = [timeouts.read, timeouts.delete]
    when = known(local.is_short) && local.is_short
    set  = local.wanted
  }

  edit {
    field = [private["e2bfb730-ecaa-11e6-8f88-34363bc7c4c0"].read, private["e2bfb730-ecaa-11e6-8f88-34363bc7c4c0"].delete]
    when  = known(local.is_short) && local.is_short
    set   = nanoseconds(local.wanted)
  }

  confirm {
    because = "the configuration allows more time"
  }

  test "both places get the configured time" {
    verdict      = "confirmed"
    config       = "timeouts { read = \"1m30s\" }"
    before       = { timeouts = { read = "2s", delete = null } }
    after        = { timeouts = { read = "1m30s", delete = null } }
    fields       = { private = { "e2bfb730-ecaa-11e6-8f88-34363bc7c4c0" = { delete = 5, read = 2000000000 }, schema_version = "1" } }
    after_fields = { private = { "e2bfb730-ecaa-11e6-8f88-34363bc7c4c0" = { delete = 5, read = 90000000000 }, schema_version = "1" } }
  }

  test "a longer stored timeout stays" {
    config = "timeouts { read = \"1s\" }"
    fields = { private = { "e2bfb730-ecaa-11e6-8f88-34363bc7c4c0" = { read = 2000000000 } } }
  }

  test "a variable is not guessed" {
    config = "timeouts { read = var.read }"
    fields = { private = { "e2bfb730-ecaa-11e6-8f88-34363bc7c4c0" = { read = 2000000000 } } }
  }
}
