# Import ids of AWS resources, from the documentation and source of the hashicorp/aws provider.
# From version 6 on, a regional resource has its own `region`, which an id takes as the suffix `@REGION`.

import_id "aws_acm_certificate" {
  form = "ARN"
}

import_id "aws_api_gateway_integration" {
  form = "API_ID/RESOURCE_ID/METHOD"
  id   = "${self.rest_api_id}/${self.resource_id}/${self.http_method}${try("@${self.region}", "")}"
}

import_id "aws_api_gateway_method" {
  form = "API_ID/RESOURCE_ID/METHOD"
  id   = "${self.rest_api_id}/${self.resource_id}/${self.http_method}${try("@${self.region}", "")}"
}

import_id "aws_api_gateway_resource" {
  form = "API_ID/RESOURCE_ID"
  id   = "${self.rest_api_id}/${self.id}${try("@${self.region}", "")}"
}

import_id "aws_api_gateway_rest_api" {
  form = "API_ID"
}

import_id "aws_api_gateway_stage" {
  form = "API_ID/NAME"
  id   = "${self.rest_api_id}/${self.stage_name}${try("@${self.region}", "")}"
}

import_id "aws_apigatewayv2_api" {
  form = "API_ID"
}

import_id "aws_apigatewayv2_integration" {
  form = "API_ID/INTEGRATION_ID"
  id   = "${self.api_id}/${self.id}${try("@${self.region}", "")}"
}

import_id "aws_apigatewayv2_route" {
  form = "API_ID/ROUTE_ID"
  id   = "${self.api_id}/${self.id}${try("@${self.region}", "")}"
}

import_id "aws_apigatewayv2_stage" {
  form = "API_ID/NAME"
  id   = "${self.api_id}/${self.name}${try("@${self.region}", "")}"
}

import_id "aws_appautoscaling_policy" {
  form = "NAMESPACE/RESOURCE_ID/DIMENSION/NAME"
  id   = "${self.service_namespace}/${self.resource_id}/${self.scalable_dimension}/${self.name}${try("@${self.region}", "")}"
}

import_id "aws_appautoscaling_target" {
  form = "NAMESPACE/RESOURCE_ID/DIMENSION"
  id   = "${self.service_namespace}/${self.resource_id}/${self.scalable_dimension}${try("@${self.region}", "")}"
}

import_id "aws_autoscaling_group" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_cloudfront_distribution" {
  form = "DISTRIBUTION_ID"
}

import_id "aws_cloudwatch_dashboard" {
  form = "NAME"
  id   = "${self.dashboard_name}${try("@${self.region}", "")}"
}

import_id "aws_cloudwatch_event_bus" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_cloudwatch_event_rule" {
  form = "[BUS/]NAME"
  id   = "${coalesce(self.event_bus_name, "default") == "default" ? "" : "${self.event_bus_name}/"}${self.name}${try("@${self.region}", "")}"
}

import_id "aws_cloudwatch_event_target" {
  form = "[BUS/]RULE/TARGET_ID"
  id   = "${coalesce(self.event_bus_name, "default") == "default" ? "" : "${self.event_bus_name}/"}${self.rule}/${self.target_id}${try("@${self.region}", "")}"
}

import_id "aws_cloudwatch_log_group" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_cloudwatch_log_metric_filter" {
  form = "GROUP:NAME"
  id   = "${self.log_group_name}:${self.name}${try("@${self.region}", "")}"
}

import_id "aws_cloudwatch_log_stream" {
  form = "GROUP:NAME"
  id   = "${self.log_group_name}:${self.name}${try("@${self.region}", "")}"
}

import_id "aws_cloudwatch_log_subscription_filter" {
  form = "GROUP|NAME"
  id   = "${self.log_group_name}|${self.name}${try("@${self.region}", "")}"
}

import_id "aws_cloudwatch_metric_alarm" {
  form = "NAME"
  id   = "${self.alarm_name}${try("@${self.region}", "")}"
}

import_id "aws_codebuild_project" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_codepipeline" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_cognito_user_pool" {
  form = "POOL_ID"
}

import_id "aws_cognito_user_pool_client" {
  form = "POOL_ID/CLIENT_ID"
  id   = "${self.user_pool_id}/${self.id}${try("@${self.region}", "")}"
}

import_id "aws_db_instance" {
  form = "IDENTIFIER"
  id   = "${self.identifier}${try("@${self.region}", "")}"
}

import_id "aws_db_parameter_group" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_db_subnet_group" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_dynamodb_table" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_ebs_volume" {
  form = "vol-ID"
}

import_id "aws_ecr_lifecycle_policy" {
  form = "REPOSITORY"
  id   = "${self.repository}${try("@${self.region}", "")}"
}

import_id "aws_ecr_repository" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_ecr_repository_policy" {
  form = "REPOSITORY"
  id   = "${self.repository}${try("@${self.region}", "")}"
}

import_id "aws_ecs_cluster" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_ecs_service" {
  form = "CLUSTER/NAME"
  id   = "${regex("[^/]+$", self.cluster)}/${self.name}${try("@${self.region}", "")}"
}

import_id "aws_ecs_task_definition" {
  form = "ARN"
}

import_id "aws_efs_file_system" {
  form = "fs-ID"
  data "aws_efs_file_system" {
    creation_token = self.creation_token
    region         = try(self.region, null)
  }
  id = "${data.id}${try("@${self.region}", "")}"
}

import_id "aws_eip" {
  form = "eipalloc-ID"
}

import_id "aws_eks_access_entry" {
  form = "CLUSTER:PRINCIPAL_ARN"
  id   = "${self.cluster_name}:${self.principal_arn}${try("@${self.region}", "")}"
}

import_id "aws_eks_addon" {
  form = "CLUSTER:ADDON"
  id   = "${self.cluster_name}:${self.addon_name}${try("@${self.region}", "")}"
}

import_id "aws_eks_cluster" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_eks_fargate_profile" {
  form = "CLUSTER:NAME"
  id   = "${self.cluster_name}:${self.fargate_profile_name}${try("@${self.region}", "")}"
}

import_id "aws_eks_node_group" {
  form = "CLUSTER:NAME"
  id   = "${self.cluster_name}:${self.node_group_name}${try("@${self.region}", "")}"
}

import_id "aws_elasticache_cluster" {
  form = "CLUSTER_ID"
  id   = "${self.cluster_id}${try("@${self.region}", "")}"
}

import_id "aws_elasticache_replication_group" {
  form = "GROUP_ID"
  id   = "${self.replication_group_id}${try("@${self.region}", "")}"
}

import_id "aws_elasticache_subnet_group" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_iam_access_key" {
  form = "ACCESS_KEY_ID"
}

import_id "aws_iam_group" {
  form = "NAME"
  id   = self.name
}

import_id "aws_iam_group_policy" {
  form = "GROUP:NAME"
  id   = "${self.group}:${self.name}"
}

import_id "aws_iam_group_policy_attachment" {
  form = "GROUP/POLICY_ARN"
  id   = "${self.group}/${self.policy_arn}"
}

import_id "aws_iam_instance_profile" {
  form = "NAME"
  id   = self.name
}

import_id "aws_iam_openid_connect_provider" {
  form = "ARN"
  data "aws_caller_identity" {}
  id = "arn:${split(":", data.arn)[1]}:iam::${data.account_id}:oidc-provider/${trimprefix(self.url, "https://")}"
}

# A lookup by name could find a policy that AWS manages.
import_id "aws_iam_policy" {
  form = "ARN"
  data "aws_caller_identity" {}
  id = "arn:${split(":", data.arn)[1]}:iam::${data.account_id}:policy${coalesce(self.path, "/")}${self.name}"
}

import_id "aws_iam_role" {
  form = "NAME"
  id   = self.name
}

import_id "aws_iam_role_policy" {
  form = "ROLE:NAME"
  id   = "${self.role}:${self.name}"
}

import_id "aws_iam_role_policy_attachment" {
  form = "ROLE/POLICY_ARN"
  id   = "${self.role}/${self.policy_arn}"
}

import_id "aws_iam_user" {
  form = "NAME"
  id   = self.name
}

import_id "aws_iam_user_policy" {
  form = "USER:NAME"
  id   = "${self.user}:${self.name}"
}

import_id "aws_iam_user_policy_attachment" {
  form = "USER/POLICY_ARN"
  id   = "${self.user}/${self.policy_arn}"
}

import_id "aws_instance" {
  form = "i-ID"
}

import_id "aws_internet_gateway" {
  form = "igw-ID"
  data "aws_internet_gateway" {
    filter = [{ name = "attachment.vpc-id", values = [self.vpc_id] }]
    region = try(self.region, null)
  }
  id = "${data.id}${try("@${self.region}", "")}"
}

import_id "aws_key_pair" {
  form = "NAME"
  id   = "${self.key_name}${try("@${self.region}", "")}"
}

import_id "aws_kinesis_stream" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_kms_alias" {
  form = "alias/NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_kms_key" {
  form = "KEY_ID"
}

import_id "aws_lambda_alias" {
  form = "FUNCTION/NAME"
  id   = "${regex("^(?:arn:.*:function:)?([^:]+)$", self.function_name)[0]}/${self.name}${try("@${self.region}", "")}"
}

import_id "aws_lambda_event_source_mapping" {
  form = "UUID"
}

import_id "aws_lambda_function" {
  form = "NAME"
  id   = "${self.function_name}${try("@${self.region}", "")}"
}

import_id "aws_lambda_layer_version" {
  form = "ARN"
}

import_id "aws_lambda_permission" {
  form = "FUNCTION[:QUALIFIER]/STATEMENT_ID"
  id   = "${join(":", compact([regex("^(?:arn:.*:function:)?([^:]+)$", self.function_name)[0], self.qualifier]))}/${self.statement_id}${try("@${self.region}", "")}"
}

import_id "aws_launch_template" {
  form = "lt-ID"
  data "aws_launch_template" {
    name   = self.name
    region = try(self.region, null)
  }
  id = "${data.id}${try("@${self.region}", "")}"
}

import_id "aws_lb" {
  also = ["aws_alb"]
  form = "ARN"
  data "aws_lb" {
    name   = self.name
    region = try(self.region, null)
  }
  id = "${data.arn}${try("@${self.region}", "")}"
}

import_id "aws_lb_listener" {
  also = ["aws_alb_listener"]
  form = "ARN"
  data "aws_lb_listener" {
    load_balancer_arn = self.load_balancer_arn
    port              = self.port
    region            = try(self.region, null)
  }
  id = self.port == null ? null : "${data.arn}${try("@${self.region}", "")}"
}

import_id "aws_lb_listener_rule" {
  form = "ARN"
}

import_id "aws_lb_target_group" {
  also = ["aws_alb_target_group"]
  form = "ARN"
  data "aws_lb_target_group" {
    name   = self.name
    region = try(self.region, null)
  }
  id = "${data.arn}${try("@${self.region}", "")}"
}

import_id "aws_nat_gateway" {
  form = "nat-ID"
}

import_id "aws_rds_cluster" {
  form = "IDENTIFIER"
  id   = "${self.cluster_identifier}${try("@${self.region}", "")}"
}

import_id "aws_rds_cluster_instance" {
  form = "IDENTIFIER"
  id   = "${self.identifier}${try("@${self.region}", "")}"
}

import_id "aws_rds_cluster_parameter_group" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_route" {
  form = "rtb-ID_DESTINATION"
  id   = "${self.route_table_id}_${coalesce(self.destination_cidr_block, self.destination_ipv6_cidr_block, self.destination_prefix_list_id)}${try("@${self.region}", "")}"
}

import_id "aws_route53_record" {
  form = "ZONE_ID_NAME_TYPE[_SET]"
  id   = join("_", concat([self.zone_id, lower(self.name), self.type], compact([self.set_identifier])))
}

import_id "aws_route53_zone" {
  form = "ZONE_ID"
  data "aws_route53_zone" {
    name         = self.name
    private_zone = length(self.vpc) > 0
    vpc_id       = length(self.vpc) > 0 ? self.vpc[0].vpc_id : null
  }
  id = data.zone_id
}

import_id "aws_route_table" {
  form = "rtb-ID"
}

import_id "aws_route_table_association" {
  form = "subnet-ID/rtb-ID"
  id   = "${coalesce(self.subnet_id, self.gateway_id)}/${self.route_table_id}${try("@${self.region}", "")}"
}

# Version 5 has a `region` here too, which is known only after apply.
import_id "aws_s3_bucket" {
  form = "BUCKET"
  id   = known(self.region) ? "${self.bucket}${try("@${self.region}", "")}" : self.bucket
}

import_id "aws_s3_bucket_cors_configuration" {
  form = "BUCKET[,OWNER]"
  id   = "${join(",", compact([self.bucket, self.expected_bucket_owner]))}${try("@${self.region}", "")}"
}

import_id "aws_s3_bucket_lifecycle_configuration" {
  form = "BUCKET[,OWNER]"
  id   = "${join(",", compact([self.bucket, known(self.expected_bucket_owner) ? self.expected_bucket_owner : ""]))}${try("@${self.region}", "")}"
}

import_id "aws_s3_bucket_logging" {
  form = "BUCKET[,OWNER]"
  id   = "${join(",", compact([self.bucket, self.expected_bucket_owner]))}${try("@${self.region}", "")}"
}

import_id "aws_s3_bucket_notification" {
  form = "BUCKET"
  id   = "${self.bucket}${try("@${self.region}", "")}"
}

import_id "aws_s3_bucket_ownership_controls" {
  form = "BUCKET"
  id   = "${self.bucket}${try("@${self.region}", "")}"
}

import_id "aws_s3_bucket_policy" {
  form = "BUCKET"
  id   = "${self.bucket}${try("@${self.region}", "")}"
}

import_id "aws_s3_bucket_public_access_block" {
  form = "BUCKET"
  id   = "${self.bucket}${try("@${self.region}", "")}"
}

import_id "aws_s3_bucket_replication_configuration" {
  form = "BUCKET"
  id   = "${self.bucket}${try("@${self.region}", "")}"
}

import_id "aws_s3_bucket_server_side_encryption_configuration" {
  form = "BUCKET[,OWNER]"
  id   = "${join(",", compact([self.bucket, self.expected_bucket_owner]))}${try("@${self.region}", "")}"
}

import_id "aws_s3_bucket_versioning" {
  form = "BUCKET[,OWNER]"
  id   = "${join(",", compact([self.bucket, self.expected_bucket_owner]))}${try("@${self.region}", "")}"
}

import_id "aws_s3_bucket_website_configuration" {
  form = "BUCKET[,OWNER]"
  id   = "${join(",", compact([self.bucket, self.expected_bucket_owner]))}${try("@${self.region}", "")}"
}

import_id "aws_s3_object" {
  form = "BUCKET/KEY"
  id   = "${self.bucket}/${self.key}${try("@${self.region}", "")}"
}

import_id "aws_secretsmanager_secret" {
  form = "ARN"
  data "aws_secretsmanager_secret" {
    name   = self.name
    region = try(self.region, null)
  }
  id = "${data.arn}${try("@${self.region}", "")}"
}

import_id "aws_secretsmanager_secret_version" {
  form = "SECRET_ARN|VERSION_ID"
}

import_id "aws_security_group" {
  form = "sg-ID"
  data "aws_security_group" {
    name   = self.name
    vpc_id = self.vpc_id
    region = try(self.region, null)
  }
  id = "${data.id}${try("@${self.region}", "")}"
}

import_id "aws_security_group_rule" {
  form = "sg-ID_TYPE_PROTOCOL_FROM_TO_SOURCE"
}

import_id "aws_sfn_state_machine" {
  form = "ARN"
  data "aws_sfn_state_machine" {
    name   = self.name
    region = try(self.region, null)
  }
  id = "${data.arn}${try("@${self.region}", "")}"
}

import_id "aws_sns_topic" {
  form = "ARN"
  data "aws_sns_topic" {
    name   = self.name
    region = try(self.region, null)
  }
  id = "${data.arn}${try("@${self.region}", "")}"
}

import_id "aws_sns_topic_policy" {
  form = "TOPIC_ARN"
  id   = "${self.arn}${try("@${self.region}", "")}"
}

import_id "aws_sns_topic_subscription" {
  form = "ARN"
}

import_id "aws_sqs_queue" {
  form = "URL"
  data "aws_sqs_queue" {
    name   = self.name
    region = try(self.region, null)
  }
  id = "${data.url}${try("@${self.region}", "")}"
}

import_id "aws_sqs_queue_policy" {
  form = "QUEUE_URL"
  id   = "${self.queue_url}${try("@${self.region}", "")}"
}

import_id "aws_ssm_document" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_ssm_parameter" {
  form = "NAME"
  id   = "${self.name}${try("@${self.region}", "")}"
}

import_id "aws_subnet" {
  form = "subnet-ID"
  data "aws_subnet" {
    vpc_id     = self.vpc_id
    cidr_block = self.cidr_block
    region     = try(self.region, null)
  }
  id = self.cidr_block == null ? null : "${data.id}${try("@${self.region}", "")}"
}

# Unrelated VPCs often have the same CIDR, so one without tags gets no id.
import_id "aws_vpc" {
  form = "vpc-ID"
  data "aws_vpc" {
    cidr_block = self.cidr_block
    tags       = self.tags
    region     = try(self.region, null)
  }
  id = try(length(self.tags), 0) == 0 ? null : "${data.id}${try("@${self.region}", "")}"
}

import_id "aws_vpc_endpoint" {
  form = "vpce-ID"
}

import_id "aws_vpc_peering_connection" {
  form = "pcx-ID"
}

import_id "aws_vpc_security_group_egress_rule" {
  form = "sgr-ID"
}

import_id "aws_vpc_security_group_ingress_rule" {
  form = "sgr-ID"
}
