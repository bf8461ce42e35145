migration "aws-db-instance-rollback" {
  revision = 1
  summary  = "aws 5 wrote this database, and the provider is back at aws 4"
  effect   = "lasting"
  phase    = "values"
  subject  = "schema-version"
  errors   = ["Resource instance managed by newer provider version"]
  links    = ["https://github.com/hashicorp/terraform-provider-aws/blob/main/internal/service/rds/instance_migrate.go"]

  why = <<-EOT
    aws 5 raises the schema version of an aws_db_instance, and changes its id from the identifier to the resource id.
    With the version alone lowered, aws 4 would plan to create the database again. The patch puts both back.
  EOT

  caution = <<-EOT
    Anyone who still runs aws 5 on this state upgrades it again, so the finding is suspected. There is none unless the
    lock file, --provider-version or the schema shows aws 4.
  EOT

  proven = "With aws 4.67.0 against moto, a state of 5.100.0 stops the plan, which has no change after the patch."

  next = <<-EOT
    First try to upgrade the provider aws again, with `terraform init -upgrade`. If you must stay on aws 4, pin it for
    everyone who uses this state. Then patch, and run `terraform plan`: it should keep the database.
  EOT

  match {
    providers = ["hashicorp/aws"]
    types     = ["aws_db_instance"]
    when      = field("schema_version") == 2 && (known(schema) ? schema.version == 1 : version_in(provider.version, "< 5.0.0"))
  }

  edit {
    field = schema_version
    set   = 1
  }

  edit {
    at  = [id]
    set = try(coalesce(self.identifier), it)
  }

  hold {
    when    = !can(coalesce(self.identifier))
    because = "the state lacks the identifier, by which aws 4 finds the database"
  }

  suspect {
    because = "a colleague or a pipeline may still run aws 5 on this state"
  }

  test "the version and the id go back" {
    verdict          = "suspected"
    provider_version = "4.67.0"
    fields           = { schema_version = 2 }
    after_fields     = { schema_version = 1 }
    before           = { id = "db-ABC", identifier = "demo", resource_id = "db-ABC" }
    after            = { id = "demo", identifier = "demo", resource_id = "db-ABC" }
  }

  test "without an identifier nothing is lowered" {
    verdict          = "suspected"
    provider_version = "4.67.0"
    fields           = { schema_version = 2 }
    before           = { id = "db-ABC" }
  }

  test "it is right for aws 5" {
    provider_version = "5.100.0"
    fields           = { schema_version = 2 }
    before           = { id = "db-ABC", identifier = "demo" }
  }

  test "without a version nothing tells" {
    fields = { schema_version = 2 }
    before = { id = "db-ABC", identifier = "demo" }
  }
}
